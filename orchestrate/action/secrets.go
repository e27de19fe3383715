package action

import (
	"regexp"
	"strings"
	"sync"
)

// hidden is what net/url puts in place of a password.
const hidden = "xxxxx"

// secretName fits the end of an option or setting whose value is a secret, but not --password-file or --token-ttl.
const secretName = `(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|auth|(?:api|access|secret|private|master)[-_.]?key)`

var (
	secretOption = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^-[\w.-]*` + secretName + `$`) })
	// A whole argument's value runs to its end. One inside a URL or a list of settings ends at the next.
	secretArgument = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?is)^([\w.-]*` + secretName + `=).+`) })
	secretSetting  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(` + secretName + `=)[^\s&;]+`) })
	urlPassword    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]+@`) })
)

// HideSecrets returns a process's arguments without what looks like a password or a token. Plans end up in the logs of
// deploys, which more people read than can see the host.
func HideSecrets(args []string) []string {
	shown := make([]string, len(args))
	for i, arg := range args {
		if i > 0 && secretOption().MatchString(args[i-1]) && !strings.HasPrefix(arg, "-") {
			shown[i] = hidden
			continue
		}
		arg = secretArgument().ReplaceAllString(arg, "${1}"+hidden)
		arg = secretSetting().ReplaceAllString(arg, "${1}"+hidden)
		shown[i] = urlPassword().ReplaceAllString(arg, "${1}"+hidden+"@")
	}
	return shown
}
