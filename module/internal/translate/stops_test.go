package translate

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/internal/property"
)

func TestStopSequencesAreApplied(t *testing.T) {
	letters := rapid.SampledFrom([]rune("ab\n\\é"))
	property.Check(t, 300, func(t *rapid.T) {
		stops, deltas := rapid.SliceOfN(rapid.StringOfN(letters, 1, 4, -1), 1, 3).Draw(t, "stops"), rapid.SliceOfN(rapid.StringOfN(letters, 1, 3, -1), 1, 8).Draw(t, "deltas")
		all := strings.Join(deltas, "")
		text, reason, sequence := all, "end_turn", ""
		for end := 1; end <= len(all) && sequence == ""; end++ {
			for _, stop := range stops {
				if before, ok := strings.CutSuffix(all[:end], stop); ok && len(stop) > len(sequence) {
					text, reason, sequence = before, "stop_sequence", stop
				}
			}
		}
		list, _ := json.Marshal(stops)
		x := translate(t, "messages", "responses", hello("messages", `"stop_sequences":`+string(list)), target)
		var events []string
		for _, delta := range deltas {
			events = append(events, script.ItemDelta("output_text", 0, delta))
		}
		out, err := play(x, append(events, script.Completed()))
		end := gjson.Get(eventList(t, out), `#(type=="message_delta").delta`)
		if got := hear(t, "messages", out).Text; err != nil || got != text || end.Get("stop_reason").Str != reason || end.Get("stop_sequence").Str != sequence {
			t.Fatalf("streamed: got %q, %s, %v; want %q, %q", got, end, err, text, sequence)
		}
		whole, err := x.whole([]byte(script.Output(`{"type":"message","content":[{"text":` + quote(all) + `}]}`)))
		if got := gjson.ParseBytes(whole); err != nil || got.Get("content.0.text").Str != text || got.Get("stop_sequence").Str != sequence {
			t.Fatalf("whole: got %s, %v; want %q, %q", whole, err, text, sequence)
		}
	})
}

func TestNothingCountsAfterAStopSequence(t *testing.T) {
	x := translate(t, "messages", "chat", hello("messages", `"stop_sequences":["😀"]`), at("openai/gpt-5"))
	want{"stop": ""}.check(t, string(x.Body))
	out, err := play(x, []string{
		script.Delta(`{"content":"a\ud83d"}`), script.Delta(`{"content":"\ude00b"}`),
		script.CallPiece(`{"index":0,"function":{"name":"f","arguments":"{"}}`), script.Finish("error"),
	})
	if got := hear(t, "messages", out); err != nil || got.Text != "a" || got.Calls != nil || !got.Ended || !strings.Contains(out, `"stop_sequence":"😀"`) {
		t.Errorf("got %v in %s", err, out)
	}
}

func TestStopSequencesThatAreNotSent(t *testing.T) {
	for _, c := range []struct{ from, to, target, stops string }{
		{"chat", "messages", "/m", `"stop":"\n"`}, {"messages", "chat", "groq/m", `"stop_sequences":["1","2","3","4","\n"]`},
	} {
		x := translate(t, c.from, c.to, hello(c.from, c.stops), at(c.target))
		want{"stop": "", "stop_sequences": ""}.check(t, string(x.Body))
		out, err := x.whole([]byte(script.Protocol(c.to).Whole("a\nb")))
		if got := script.Protocol(c.from).Read(false, string(out)).Text; err != nil || got != "a" {
			t.Errorf("%s: got %q, %v", c.stops, got, err)
		}
	}
}
