/* PostgreSQL's headers ask for this one, which newer C libraries have folded into locale.h. */
