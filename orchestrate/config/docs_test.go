package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"softstop.example/softstop/proc/fault"
)

const docs = "../../docs/"

func compileSchema(t *testing.T, fragment string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(docs + "softstop.schema.json" + fragment)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// asJSON is the file as an editor gives it to a schema.
func asJSON(t *testing.T, source string) any {
	t.Helper()
	var value any
	if err := yaml.Unmarshal([]byte(strings.Replace(source, "{8080:", "{'8080':", 1)), &value); err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(value)
	if err == nil {
		value, err = jsonschema.UnmarshalJSON(bytes.NewReader(text))
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestTheSchemaAgreesWithTheReader(t *testing.T) {
	schema := compileSchema(t, "")
	good := []string{"", readText(t, "testdata/full.yaml")}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```")
	for _, found := range examples.FindAllStringSubmatch(readText(t, docs+"file.md")+readText(t, docs+"profiles.md"), -1) {
		good = append(good, found[1])
	}
	for _, source := range good {
		mustParse(t, source)
		if err := schema.Validate(asJSON(t, source)); err != nil {
			t.Error(err)
		}
	}
	for _, c := range mistakes {
		if c.schema && schema.Validate(asJSON(t, c.source)) == nil {
			t.Errorf("the schema accepts %q", c.source)
		}
	}
}

func TestTheReaderTheSchemaAndTheManualHaveTheSameKeys(t *testing.T) {
	manual := readText(t, docs+"file.md") + readText(t, docs+"profiles.md")
	for fragment, source := range map[string]string{
		"":                                 "?",
		"#/$defs/service":                  "services: {a: ?}",
		"#/$defs/service/properties/ready": "services: {a: {ready: ?}}",
		"#/$defs/profile":                  "profiles: {a: ?}",
		"#/$defs/stage/anyOf/2":            "profiles: {a: {drain: ?}}",
		"#/$defs/action/anyOf/1":           "profiles: {a: {drain: [?]}}",
		"#/$defs/http/anyOf/1":             "profiles: {a: {drain: {http: ?}}}",
	} {
		_, err := Parse("f", []byte(strings.Replace(source, "?", "{zzz: 1}", 1)))
		keys := strings.Split(strings.TrimPrefix(fault.Of(err).Hint, "use one of: "), ", ")
		same(t, slices.Sorted(maps.Keys(compileSchema(t, fragment).Properties)), keys)
		for _, key := range keys {
			if !strings.Contains(manual, "`"+key+"`") {
				t.Errorf("the manual lacks the key %s", key)
			}
		}
	}
	for _, name := range builtinNames() {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks the profile %s", name)
		}
	}
}
