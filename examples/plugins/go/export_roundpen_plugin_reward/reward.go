// Package export_roundpen_plugin_reward pays the F1 of the last reply's words against the answer's.
package export_roundpen_plugin_reward

import (
	"encoding/json"
	"strings"
	"unicode"

	wit "go.bytecodealliance.org/pkg/wit/types"

	reward "wit_component/roundpen_plugin_reward"
	types "wit_component/roundpen_plugin_types"
)

type bounds = wit.Tuple2[float64, float64]

// Range gives the least and the most that Score gives.
func Range(settings string) wit.Result[bounds, types.Fault] {
	return wit.Ok[bounds, types.Fault](bounds{F0: 0, F1: 1})
}

// Score grades a finished episode.
func Score(rollout reward.Rollout) wit.Result[reward.Grade, types.Fault] {
	var settings struct {
		IgnoreCase bool `json:"ignore_case"`
	}
	if err := json.Unmarshal([]byte(rollout.Context.Settings), &settings); err != nil {
		return wit.Err[reward.Grade](types.MakeFaultSettings(err.Error()))
	}
	// A struct would also match the columns `Answer` and `ANSWER`.
	var task map[string]any
	if err := json.Unmarshal([]byte(rollout.Context.Task), &task); err != nil {
		return wit.Err[reward.Grade](types.MakeFaultTask(err.Error()))
	}

	reply, answer := lastReply(rollout), task["answer"].(string)
	if settings.IgnoreCase {
		reply, answer = strings.ToLower(reply), strings.ToLower(answer)
	}
	value, correct := f1(words(reply), words(answer)), 0.0
	if value == 1 {
		correct = 1
	}
	metrics := []wit.Tuple2[string, types.Measure]{{F0: "correct", F1: types.MakeMeasureMean(correct)}}
	return wit.Ok[reward.Grade, types.Fault](reward.Grade{Value: value, Metrics: metrics, Detail: "null"})
}

func lastReply(rollout reward.Rollout) string {
	var text strings.Builder
	if count := len(rollout.Turns); count > 0 {
		for _, part := range rollout.Turns[count-1].F1.Message.Content {
			if part.Tag() == types.Part_Text {
				text.WriteString(part.Text())
			}
		}
	}
	return text.String()
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsNumber(c) })
}

// A word counts only as often as the answer holds it, so that repeating one does not pay.
func f1(reply, answer []string) float64 {
	wanted := map[string]int{}
	for _, word := range answer {
		wanted[word]++
	}
	shared := 0
	for _, word := range reply {
		if wanted[word] > 0 {
			wanted[word]--
			shared++
		}
	}
	if shared == 0 {
		return 0
	}
	return 2 * float64(shared) / float64(len(reply)+len(answer))
}
