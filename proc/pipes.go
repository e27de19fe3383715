package proc

import "slices"

// PipeID tells pipes apart, named or not.
type PipeID struct{ device, inode uint64 }

// Pipes are the ends of pipes that a process has open.
type Pipes struct{ reads, writes []PipeID }

// Feed reports whether another process reads what this one writes. One that holds both ends of a pipe is talking to
// itself, as the forks of a server do.
func (p Pipes) Feed(other Pipes) bool {
	return slices.ContainsFunc(other.reads, func(id PipeID) bool {
		return slices.Contains(p.writes, id) && !slices.Contains(other.writes, id)
	})
}

// Pipes lists the pipes among the descriptors that a shell can set up. The rest may be thousands of sockets.
func (p *Process) Pipes() Pipes { return readPipes(p.PID, 64) }

// Input is the pipe that is the standard input, if that is one. It is cheaper than Pipes.
func (p *Process) Input() (id PipeID, piped bool) {
	if reads := readPipes(p.PID, 1).reads; len(reads) > 0 {
		return reads[0], true
	}
	return id, false
}

// ReadsPipe reports whether the standard input is a pipe.
func (p *Process) ReadsPipe() bool {
	_, piped := p.Input()
	return piped
}

// Outputs are the pipes among the standard output and error. An input that is open both ways is none, or all the
// workers that share one would be taken to feed one another.
func (p *Process) Outputs() []PipeID {
	pipes := readPipes(p.PID, 3)
	return slices.DeleteFunc(pipes.writes, func(id PipeID) bool { return slices.Contains(pipes.reads, id) })
}
