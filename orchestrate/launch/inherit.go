package launch

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/identity"
)

// A restart gives the start command what the old process had. But that includes what the command did the last time,
// and "PATH=bin:$PATH nice server" must not add up. Nor could a server start under the limits that it sets itself once
// it is up. So that part is taken out again.

// keepsOld reports whether the start follows a process, and takes after it.
func (s Service) keepsOld() bool { return s.Old != nil && !s.UpdateEnv }

// lastStart is nil unless this user's softstop started the old process.
func (p prepared) lastStart() *identity.Start {
	if !p.note.IsOf(p.Old.Process) {
		return nil
	}
	return p.note.Start
}

// inheritedEnv returns the environment to start from, or nil for softstop's own. whyNot says why it is not the old one.
func (p prepared) inheritedEnv() (env []string, whyNot string) {
	if !p.keepsOld() {
		return nil, ""
	}
	if p.repeat != nil {
		return p.Old.Env, ""
	}
	env, last := p.Old.Env, p.lastStart()
	mark, marked := identity.ParseMark(getenv(env, identity.Variable))
	// A process can rewrite its environment, and LD_PRELOAD there would run its code with the start's rights.
	hadTheRights := p.Old.User.UID == p.as.UID && !p.Old.contained
	unchanged := last != nil && p.note.UID == p.as.UID && last.EnvSum == envSum(env)
	switch {
	case p.Old.unread != nil:
		return nil, "cannot be read"
	case last != nil && !marked && last.Given != "":
		// At least it gains none of the operator's variables that it did not have.
		return asGiven(action.Command{User: &p.as.User}.Environ(), last.Given), "has been wiped"
	case env == nil, last != nil && !marked:
		return nil, "has been wiped"
	case !hadTheRights && !unchanged:
		return nil, "is another user's"
	}
	if marked && mark.Given != "" && mark.Name == p.owner().Name {
		env = asGiven(env, mark.Given)
	}
	env = without(env, "SHLVL")
	if getenv(env, "PATH") == "" {
		env = append(env, "PATH="+os.Getenv("PATH"))
	}
	return env, ""
}

// inheritedSurroundings returns nil for softstop's own.
func (p prepared) inheritedSurroundings() *surroundings {
	if !p.keepsOld() || p.Old.surroundings == nil {
		return nil
	}
	s, own := *p.Old.surroundings, readSurroundings(os.Getpid())
	s.Limits = slices.Clone(s.Limits)
	numbers := s.numbers()
	if last := p.lastStart(); last != nil {
		for name, change := range last.Changed {
			if now := numbers[name]; now != nil && *now == change.Ready {
				*now = change.Given
			}
		}
	} else if slices.Contains(strings.Fields(p.Service.Service.Start), "nice") {
		s.Nice = own.Nice
	} else if s.Umask == 0 && p.Old.Args == nil { // as nginx sets it when it becomes a daemon
		s.Umask = own.Umask
	}
	for i, l := range s.Limits {
		if l.Name == "processes" && l.Soft == 0 { // haproxy forbids itself to fork once it has its threads
			s.Limits[i] = own.Limits[i]
		}
	}
	if p.Old.User.UID != p.as.UID {
		s.Umask |= 0o022 // one user does not choose who may write another's files
	}
	return &s
}

func envSum(env []string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(env, "\x00"))))
}

// givenVariable is enough to find a variable's first value again inside a longer one.
type givenVariable struct{ NameSum, Length, ValueSum uint32 }

// mostGiven keeps the mark within the kernel's limit for one variable.
const mostGiven = 4000

func checksum(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }

// describeGiven is for identity.Mark's Given.
func describeGiven(env []string) string {
	if len(env) > mostGiven {
		return ""
	}
	var given []givenVariable
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		given = append(given, givenVariable{checksum(name), uint32(len(value)), checksum(value)})
	}
	raw, _ := binary.Append(nil, binary.BigEndian, given)
	return base64.RawURLEncoding.EncodeToString(raw)
}

// asGiven leaves out the variables that the start command has added, and takes off what it has added to the others.
func asGiven(env []string, description string) []string {
	raw, _ := base64.RawURLEncoding.DecodeString(description)
	given := make([]givenVariable, len(raw)/binary.Size(givenVariable{}))
	_, _ = binary.Decode(raw, binary.BigEndian, given)
	kept := []string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		sum := checksum(name)
		if at := slices.IndexFunc(given, func(v givenVariable) bool { return v.NameSum == sum }); at >= 0 {
			kept = append(kept, name+"="+given[at].within(value))
		}
	}
	return kept
}

// within returns the whole value if the command has replaced it, as it then will again.
func (v givenVariable) within(value string) string {
	raw, length := []byte(value), int(v.Length)
	for from := 0; length >= 0 && from+length <= len(raw); from++ {
		if crc32.ChecksumIEEE(raw[from:from+length]) == v.ValueSum {
			return value[from : from+length]
		}
	}
	return value
}
