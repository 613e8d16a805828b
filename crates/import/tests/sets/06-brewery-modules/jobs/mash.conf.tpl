{{ range ls "recipes/ale" }}{{ .Key }}={{ .Value }}{{ end }}
{{ range services }}{{ .Name }}{{ end }}
