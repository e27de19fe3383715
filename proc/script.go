package proc

import "strings"

// ShellSource returns the commands of a shell of kind Script: its script, or what follows -c.
func (p *Process) ShellSource() (text string, readable bool) {
	script := p.Script()
	if script == "" {
		return inlineScript(p.Args()), true
	}
	source, err := p.View().ReadFile(p.Absolute(script), 1<<18)
	return string(source), err == nil
}

// inlineScript returns the argument after -c, or after a group of options such as -ec.
func inlineScript(args []string) string {
	sawC := false
	for _, arg := range args {
		isOption := strings.HasPrefix(arg, "-")
		if sawC && !isOption {
			return arg
		}
		if isOption && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c") {
			sawC = true
		}
	}
	return ""
}
