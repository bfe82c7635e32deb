package syntax

import (
	"regexp"
)

// ExpressionForms says what IsExpression accepts.
const ExpressionForms = "be one expression, without comments, dollar quotes or backslashes"

var (
	// expression admits no second statement, comment, dollar quote or backslash escape.
	expression = regexp.MustCompile(`^(?:[^'";$\\/-]|'[^'\\]*'|"[^"]*"|-[^-'";$\\/]|/[^*'";$\\/-])*$`)
	literals   = regexp.MustCompile(`'[^']*'|"[^"]*"`)
)

// IsExpression reports whether text can be put between parentheses in a statement, and stays there.
func IsExpression(text string) bool {
	return expression.MatchString(text+" ") && oneExpression(literals.ReplaceAllString(text, ""))
}

// oneExpression reports whether text stays within the brackets that it opens.
func oneExpression(text string) bool {
	depth := 0
	for _, r := range text {
		switch r {
		case '(', '[':
			depth++
		case ')', ']':
			depth--
		}
		if depth < 0 || depth == 0 && r == ',' {
			return false
		}
	}
	return depth == 0
}
