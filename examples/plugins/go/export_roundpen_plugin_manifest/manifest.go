// Package export_roundpen_plugin_manifest tells the host what the plugin is.
package export_roundpen_plugin_manifest

import (
	wit "go.bytecodealliance.org/pkg/wit/types"

	types "wit_component/roundpen_plugin_types"
)

// Describe gives the manifest. The host checks settings and tasks against its schemas.
func Describe() string {
	return `{
		"name": "overlap",
		"version": "0.1.0",
		"description": "Pays for the words that a reply shares with the answer",
		"enforce_settings": true,
		"settings": {
			"type": "object",
			"properties": {"ignore_case": {"type": "boolean", "default": true}}
		},
		"task": {
			"type": "object",
			"properties": {"answer": {"type": "string"}},
			"required": ["answer"]
		}
	}`
}

// Validate is for what a schema cannot say.
func Validate(role, settings string, task wit.Option[string]) wit.Result[wit.Unit, types.Fault] {
	return wit.Ok[wit.Unit, types.Fault](wit.Unit{})
}
