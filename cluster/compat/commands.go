package compat

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// describeCommands lists, one on a line, what the programs' help promises.
// Reading the help keeps the check apart from how the programs are written.
func describeCommands(ctx context.Context, b Build) (string, error) {
	binaries := map[string]string{"provider": b.Provider, "kubectl-xpg": b.CLI}
	var facts []string
	// The provider's own help does not list "hooks" as a command.
	for queue := []string{"provider", "provider hooks", "kubectl-xpg"}; len(queue) > 0; queue = queue[1:] {
		words := strings.Fields(queue[0])
		cmd := exec.CommandContext(ctx, binaries[words[0]], append(words[1:], "--help")...)
		// Some defaults come from the environment.
		cmd.Env = []string{"HOME=/HOME"}
		help, err := output(cmd)
		if err != nil {
			return "", err
		}
		own, subcommands := parseHelp(queue[0], help)
		facts, queue = append(facts, own...), append(queue, subcommands...)
	}
	slices.Sort(facts)
	return strings.Join(slices.Compact(facts), "\n"), nil
}

// These match the help of both kong and cobra.
var (
	helpSection  = regexp.MustCompile(`(?m)^([A-Z][A-Za-z ]*):\n((?:  .*\n|\n)*)`)
	commandEntry = regexp.MustCompile(`(?m)^  ([a-z][\w-]*)`)
	flagEntry    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )--(\[no-\])?([\w-]+)(=\S+| \S+)?(.*(?:\n {7,}.*)*)`)
	usageLine    = regexp.MustCompile(`(?m)^Usage: .*`)
	flagName     = regexp.MustCompile(`--[\w-]+`)
	variableName = regexp.MustCompile(`[( ]\$([A-Z_0-9]+)`)
	cobraDefault = regexp.MustCompile(`\(default (.*)\)$`)
	// In place of a default that it lacks, kong prints a word in capitals.
	kongPlaceholder = regexp.MustCompile(`^=[A-Z]`)
)

// parseHelp returns the facts in one command's help, and the commands below it.
func parseHelp(command, help string) (facts, subcommands []string) {
	required := flagName.FindAllString(usageLine.FindString(help), -1)
	facts = []string{command, command + " requires [" + strings.Join(required, " ") + "]"}
	for _, section := range helpSection.FindAllStringSubmatch(help, -1) {
		switch title, body := section[1], section[2]; {
		case strings.HasSuffix(title, "Commands"):
			for _, entry := range commandEntry.FindAllStringSubmatch(body, -1) {
				subcommands = append(subcommands, command+" "+entry[1])
			}
		case title == "Aliases":
			for alias := range strings.SplitSeq(body, ",") {
				facts = append(facts, command+" has the alias "+strings.TrimSpace(alias))
			}
		}
	}
	for _, entry := range flagEntry.FindAllStringSubmatch(help, -1) {
		f := helpFlag{short: entry[1], negatable: entry[2] != "", value: entry[4], text: strings.Join(strings.Fields(entry[5]), " ")}
		name := command + " --" + entry[3]
		facts = append(facts, name)
		for _, fact := range f.facts() {
			facts = append(facts, name+" "+fact)
		}
	}
	return facts, subcommands
}

// A helpFlag is a flag as the help shows it.
type helpFlag struct {
	short, value, text string
	negatable          bool
}

func (f helpFlag) facts() []string {
	facts := []string{"defaults to [" + f.defaultValue() + "]"}
	switch _, implied, optional := strings.Cut(f.value, "[="); {
	case optional:
		facts = append(facts, "alone means ["+implied)
	case f.value == "":
		facts = append(facts, "takes no value")
	default:
		facts = append(facts, "takes a value")
	}
	if f.short != "" {
		facts = append(facts, "has the short form "+f.short)
	}
	if f.negatable {
		facts = append(facts, "can be negated")
	}
	for _, variable := range variableName.FindAllStringSubmatch(f.text, -1) {
		facts = append(facts, "reads $"+variable[1])
	}
	return facts
}

func (f helpFlag) defaultValue() (value string) {
	if m := cobraDefault.FindStringSubmatch(f.text); m != nil {
		value = m[1]
	} else if strings.HasPrefix(f.value, "=") && !kongPlaceholder.MatchString(f.value) {
		value = f.value[1:]
	}
	// 10m and 10m0s are the same default.
	if d, err := time.ParseDuration(value); err == nil && d != 0 {
		return d.String()
	}
	return strings.Trim(value, `"`)
}

// commandBreaks lists the facts of a release that no longer hold.
func commandBreaks(released, today string) []string {
	var b breaks
	holding := strings.Split(today, "\n")
	for fact := range strings.SplitSeq(released, "\n") {
		b.addIf(!slices.Contains(holding, fact), fact, "no longer so")
	}
	return b
}
