package proc

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Option returns the value of the last argument of the form name=value, or "".
func (p *Process) Option(name string) string {
	for _, arg := range slices.Backward(p.Args()) {
		if value, found := strings.CutPrefix(arg, name+"="); found {
			return value
		}
	}
	return ""
}

// Instance names a Java server whose copies all have one main class by its own folder: "tomcat:t1". It is "" for
// any other process.
func (p *Process) Instance() string {
	var server, base string
	switch path.Base(p.Script()) {
	case "org.apache.catalina.startup.Bootstrap":
		server, base = "tomcat", cmp.Or(p.Option("-Dcatalina.base"), p.Option("-Dcatalina.home"))
	case "start.jar", "org.eclipse.jetty.start.Main", "org.eclipse.jetty.xml.XmlConfiguration":
		server, base = "jetty", cmp.Or(p.Option("-Djetty.base"), p.Option("jetty.base"), p.Option("-Djetty.home"))
	}
	if base == "" {
		return ""
	}
	folder := path.Base(path.Clean(p.FromCwd(base)))
	if strings.Contains(folder, server) {
		return folder
	}
	return server + ":" + folder
}
