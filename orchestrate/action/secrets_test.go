package action

import (
	"strings"
	"testing"
)

func TestHideSecrets(t *testing.T) {
	for given, want := range map[string]string{
		"app|--password=a b&c|--port=80":                    "app|--password=xxxxx|--port=80",
		"app|--requirepass|s|--API-Key|s|file":              "app|--requirepass|xxxxx|--API-Key|xxxxx|file",
		"java|-Dspring.datasource.password=s|-jar|a.jar":    "java|-Dspring.datasource.password=xxxxx|-jar|a.jar",
		"app|--db|postgres://u:s@s@h/db|redis://:s@h":       "app|--db|postgres://u:xxxxx@h/db|redis://:xxxxx@h",
		"app|--url=jdbc:mysql://h:1/d?password=s&ssl=true":  "app|--url=jdbc:mysql://h:1/d?password=xxxxx&ssl=true",
		"sh|-c|TOKEN=s app":                                 "sh|-c|TOKEN=xxxxx",
		"app|--password-file|p|--token-ttl=5|--no-auth|-v|": "app|--password-file|p|--token-ttl=5|--no-auth|-v|",
	} {
		if got := strings.Join(HideSecrets(strings.Split(given, "|")), "|"); got != want {
			t.Errorf("%s is shown as %s, want %s", given, got, want)
		}
	}
}
