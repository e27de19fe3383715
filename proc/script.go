package proc

import "path/filepath"

// ShellSource returns the commands of a shell of kind Script: its script, or else its command line.
func (p *Process) ShellSource() (text string, readable bool) {
	script := p.Script()
	if script == "" {
		return p.Command(), true
	}
	if !filepath.IsAbs(script) {
		script = filepath.Join(p.Cwd(), script)
	}
	source, err := p.View().ReadFile(script, 1<<18)
	return string(source), err == nil
}
