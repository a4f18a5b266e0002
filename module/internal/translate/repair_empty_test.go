package translate

import "testing"

func TestEmptyFieldsOfEarlierAnswersGo(t *testing.T) {
	const (
		parsed  = `{"refusal":null,"role":"assistant","content":"OK","annotations":[ ],"audio":null,"name":"","tool_calls":null}`
		call    = `"tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]`
		calling = `{"role":"assistant","content":null,` + call + `,"function_call":null}`
		asking  = `{"role":"user","content":"hi","name":null}`
	)
	request := `{"model":"m","messages":[` + asking + `,` + parsed + `,` + userHi + `,` + calling + `,` + result("chat", "c", "r") + `]}`
	mended := want{
		"messages.0": asking,
		"messages.1": `{"role":"assistant","content":"OK","name":""}`,
		"messages.3": `{"role":"assistant","content":null,` + call + `}`,
	}
	refused := `{"model":"m","messages":[` + userHi + `,{"role":"assistant","content":null,"refusal":"No."},` + userHi + `]}`
	checkRefusals(t, []refusalCase{
		{"chat", request, "Extra inputs are not permitted, field: 'messages[1].refusal', value: None", mended},
		{"chat", request, "messages.3.assistant.function_call: property 'messages.3.assistant.function_call' is unsupported", mended},
		{"chat", request, "[{'type': 'extra_forbidden', 'loc': ('body', 'messages', 1, 'typed-dict', 'annotations'), " +
			"'msg': 'Extra inputs are not permitted', 'input': []}]", mended},
		{"chat", request, "Value is not a string: null", mended},

		{"chat", request, "Unsupported parameter: 'logprobs'", nil},
		{"chat", refused, "Extra inputs are not permitted, field: 'messages[1].refusal'", nil},
		{"chat", refused, "Value is not a string: null", nil},
	})
}

func TestOpenCodesReasoningSummaryIsAHint(t *testing.T) {
	checkRefusals(t, []refusalCase{
		{"chat", `"reasoning_effort":"medium","reasoningSummary":"auto"`, "Bad Request: Unknown parameter: 'reasoningSummary'.",
			want{"reasoningSummary": "", "reasoning_effort": `"medium"`}},
	})
}
