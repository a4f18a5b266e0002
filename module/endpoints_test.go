package module_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const (
	sameTwice  = "combo combo a/m b/m"
	twoVectors = `{"data":[{"index":0,"embedding":[0.5,-1e-3]},{"index":1,"embedding":[1,0]}],"usage":{"prompt_tokens":4,"total_tokens":4}}`
	mp3        = "\xff\xfb\x90\x00 sound"
)

func ok(body string) script.Reply { return script.JSON(200, body) }

func labelled(label, body string) script.Reply { return ok(body).With("Content-Type", label) }

func events(data ...string) script.Reply {
	var stream string
	for _, d := range data {
		stream += script.Data(d)
	}
	return script.Stream(script.Say(stream))
}

// asking returns a request of the combo with those members.
func asking(path, members string) question {
	return question{Path: "/v1" + path, Body: `{"model":"combo",` + members + `}`, MayBreak: true}
}

func field(name, value string) string {
	return "--X\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
}

const wavHeader = "RIFF\xff\xff\xff\xffWAVEfmt \x10\x00\x00\x000123456789abcdefdata\xff\xff\xff\xff"

const audioPart = "--X\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.wav\"\r\n\r\n\x00\xff\r\n--Xy\r\nname=\"model\"\r\n\r\ncombo\r\n"

func uploading(path string, parts ...string) question {
	return question{Path: "/v1" + path, Body: strings.Join(parts, "") + "--X--\r\n", Header: []string{"Content-Type", "multipart/form-data; boundary=X"}}
}

func transcribing(parts ...string) question {
	return uploading("/audio/transcriptions", append([]string{audioPart, field("model", "combo")}, parts...)...)
}

var (
	embedding = asking("/embeddings", `"input":["one","two"]`)
	speaking  = asking("/audio/speech", `"input":"hi"`)
)

func TestWhatMakesEachReplyGood(t *testing.T) {
	type replies = []script.Reply
	const (
		piece, finish = `{"choices":[{"index":0,"text":"hi"}]}`, `{"choices":[{"index":0,"text":"","finish_reason":"stop"}]}`
		srt           = "1\n00:00:00,000 --> 00:00:01,000\nhi\n"
	)
	vectors := func(entries string) script.Reply { return ok(`{"data":[` + entries + `]}`) }
	both := func(vector string) script.Reply {
		return vectors(`{"embedding":` + vector + `},{"embedding":` + vector + `}`)
	}
	packed := func(float string) script.Reply {
		return both(`"` + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(float, 64))) + `"`)
	}
	zeros := "[" + strings.Repeat("0.0, -0,", 32) + "0]"
	for name, c := range map[string]struct {
		question
		good, bad replies
	}{
		"embeddings": {embedding,
			replies{ok(twoVectors), vectors(`{"index":1,"embedding":[1]},{"index":0,"embedding":[1]}`)},
			replies{vectors(`{"embedding":[1]}`), vectors(`{"embedding":[1]},{"embedding":[]}`), vectors(`{"embedding":[1]},{"embedding":""}`),
				vectors(`{"embedding":[1]},{"embedding":[1,null]}`), vectors(`{"embedding":[1]},{"index":0,"embedding":[1]}`),
				vectors(`{"embedding":[1]},{"embedding":[1]},{"embedding":[1]}`), ok(twoVectors[:50])}},
		"what vectors hold": {embedding,
			replies{both("[0]"), both(zeros[:len(zeros)-1] + ".01]"), vectors(`{"embedding":` + zeros + `},{"embeddings":[[1],[2]]}`)},
			replies{vectors(`{"embedding":[1,2]},{"embedding":[1]}`), both(zeros), packed("\x00\x00\x00\x00"), packed("\x00\x00\xc0\x7f"), packed("\xff\xff\xff\xff"), both(`"no model!"`)}},
		"packed vectors": {asking("/embeddings", `"input":["a","b"],"encoding_format":"base64"`),
			replies{packed("\x00\x00\x80\x3f"), both(`"AACAPw=="`)}, replies{packed("\x00\x00\x00\x00"), packed("\x00\x00\xc0\x7f")}},
		"blank texts": {asking("/embeddings", `"input":[""," "]`), replies{both(zeros)}, nil},
		"tokens":      {asking("/embeddings", `"input":[1,2],"stream":true`), replies{vectors(`{"embedding":[1]}`)}, replies{ok(twoVectors)}},
		"token lists": {asking("/embeddings", `"input":[[1,2,3],[4]]`), replies{ok(twoVectors)}, replies{vectors(`{"embedding":[1]}`)}},
		"rerank": {asking("/rerank", `"query":"q","documents":["x","y"],"top_n":1`),
			replies{ok(`{"results":[{"index":1,"relevance_score":-2.5}]}`), ok(`{"data":[{"index":0,"relevance_score":0}]}`), ok(`[{"index":1,"score":1}]`)},
			replies{ok(`{"results":[]}`), ok(`{"results":[{"index":2,"relevance_score":1}]}`), ok(`{"results":[{"index":0,"relevance_score":null}]}`)}},
		"moderations": {asking("/moderations", `"input":["x","y"]`),
			replies{ok(`{"results":[{"flagged":false},{"categories":{"pii":false}}]}`)}, replies{ok(`{"results":[{"flagged":false}]}`), ok(`{"results":[{},{}]}`)}},
		"images": {asking("/images/generations", `"prompt":"x"`),
			replies{vectors(`{"b64_json":"AAAA"}`), vectors(`{"url":"https://x.test/1"}`)}, replies{vectors(``), vectors(`{"b64_json":""}`)}},
		"edits in JSON": {asking("/images/edits", `"prompt":"x"`), replies{vectors(`{"b64_json":"AAAA"}`)}, nil},
		"image events": {asking("/images/generations", `"stream":true`),
			replies{events(`{"type":"image_generation.completed","b64_json":"AAAA"}`)}, replies{events(`{"type":"image_generation.completed"}`), events(`[DONE]`)}},
		"completions": {asking("/completions", `"prompt":"x"`),
			replies{ok(piece), ok(`{"choices":[{"text":"","finish_reason":"length"}]}`)},
			replies{ok(finish), ok(`{"choices":[{"text":"hi","finish_reason":"error"}]}`), ok(`{"choices":[{"text":"hi","finish_reason":"odd"}]}`)}},
		"prompts":           {asking("/completions", `"prompt":["x","y"],"n":2`), replies{ok(`{"choices":[{"text":"a"},{"index":1,"text":"b"}]}`)}, replies{ok(piece)}},
		"a gap":             {asking("/completions", `"prompt":"f(","suffix":")"`), replies{ok(finish)}, replies{ok(`{"choices":[]}`), ok(`{"choices":[{"text":""}]}`)}},
		"a stop":            {asking("/completions", `"stop":["\n"],"stream":true`), replies{events(finish, `[DONE]`)}, replies{events(`[DONE]`)}},
		"completion events": {asking("/completions", `"stream":true`), replies{events(piece, piece, finish, `[DONE]`), events(piece, finish)}, replies{events(finish, `[DONE]`), ok(piece)}},
		"speech": {speaking,
			replies{labelled("audio/mpeg", mp3), labelled("audio/pcm", "{\x00<\x01"), labelled("audio/wav", wavHeader+"\x01\x00")},
			replies{labelled("audio/wav", wavHeader), labelled("audio/mpeg", ` {"error":{"message":"no"}}`), labelled("audio/mpeg", "<html>"), labelled("text/plain", "Bad Gateway")}},
		"speech events": {asking("/audio/speech", `"stream_format":"sse"`),
			replies{events(`{"type":"speech.audio.delta","audio":"AAAA"}`, `{"type":"speech.audio.done"}`, `[DONE]`)}, replies{events(`{"type":"speech.audio.done"}`)}},
		"transcript": {transcribing(), replies{ok(`{"text":"hi"}`), ok(`{"text":""}`)}, replies{labelled("text/plain", "hi")}},
		"text":       {transcribing(field("response_format", "text")), replies{labelled("text/plain", "[Music] hi\n"), labelled("text/plain", "\n"), ok(`{"text":"hi"}`)}, nil},
		"odd text": {transcribing(field("response_format", "text")),
			replies{labelled("text/plain", "BMW"), labelled("text/plain", "OTTO"), labelled("text/plain", "<unk> hi"), labelled("text/plain", "").With("Content-Length", "0")},
			replies{labelled("text/plain", ""), labelled("text/html", "<center>502"), labelled("text/plain", "<html>"), labelled("audio/mpeg", mp3)}},
		"srt": {transcribing(field("response_format", "srt")), replies{labelled("application/x-subrip", srt)}, replies{labelled("text/plain", "hi")}},
		"vtt": {transcribing(field("response_format", "vtt")), replies{labelled("text/vtt", "WEBVTT\n\n")}, replies{labelled("text/vtt", srt)}},
		"transcript events": {transcribing(field("stream", "true")),
			replies{events(`{"type":"transcript.text.delta","delta":"hi"}`, `{"type":"transcript.text.done","text":"hi"}`), events(`{"type":"transcript.text.done","text":""}`),
				events(`{"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`, `[DONE]`)}, replies{events(`[DONE]`)}},
	} {
		t.Run(name, func(t *testing.T) {
			harness.InMemory(t, "max_fails 99; combo combo a/m b/m {; check json; }", func(w *world) {
				w.Reply(c.good[0], "b")
				for _, bad := range append(c.bad, ok(``), ok(`{}`), ok(`{"error":{"message":"no"}}`), labelled("text/html", "<!DOCTYPE html><p>Sign in")) {
					w.Reply(bad, "a")
					w.Equal("after "+bad.Body(), []string{w.Ask(c.question).Body, w.Order()}, []string{c.good[0].Body(), "ab"})
				}
				for _, good := range c.good {
					w.Reply(good, "a")
					a := w.Ask(c.question)
					w.Equal("answer", []any{a.Body, a.Err, a.Header.Get("Content-Type"), w.Order()}, []any{good.Body(), nil, good.Header.Get("Content-Type"), "a"})
				}
			})
		})
	}
}

func TestACutIsLoudAtEveryEndpoint(t *testing.T) {
	harness.InMemory(t, "max_fails 99; combo combo a/m", func(w *world) {
		for sent, q := range map[string]question{
			`{"choices":[{"text":"hi"}]}`:                                  asking("/completions", `"stream":true`),
			`{"choices":[{"index":0,"text":"hi","finish_reason":"stop"}]}`: asking("/completions", `"stream":true,"prompt":["x","y"]`),
			`{"type":"speech.audio.delta","audio":"AAAA"}`:                 asking("/audio/speech", `"stream_format":"sse"`),
			`{"type":"transcript.text.delta","delta":"hi"}`:                transcribing(field("stream", "True")),
			`{"type":"image_generation.partial_image","b64_json":"AAAA"}`:  asking("/images/generations", `"stream":true`),
			`{"type":"image_edit.completed","b64_json":"AAAA"}`:            uploading("/images/edits", field("model", "combo"), field("stream", "true"), field("n", "2")),
		} {
			w.Reply(events(sent), "a")
			w.Has(w.Ask(q).Went("a/m:missing_terminal_event").Body, script.Data(sent)+`data: {"error":`)
		}
		w.Reply(events(`{"choices":[{"text":"hi","finish_reason":"stop"}]}`, "[DONE]"), "a")
		w.Ask(asking("/completions", `"stream":true,"prompt":["x","y"]`)).Went("a/m:missing_terminal_event")
		w.Ask(asking("/completions", `"stream":true,"prompt":"x","n":2`)).Went("a/m")

		for reason, end := range map[string]script.Step{"adapter_eof": script.Reset, "upstream_stall_timeout": script.Hang} {
			w.Reply(labelled("audio/mpeg", mp3).Then(script.Pause(time.Second), end), "a")
			a := w.Ask(speaking).Went("a/m:" + reason)
			w.Equal("audio", []any{a.Body, a.First, a.Err}, []any{mp3, time.Duration(0), http.ErrAbortHandler})
		}
	})
}

// vLLM finishes each 30 s of a recording as if it were the last.
func TestALongTranscriptOutlastsItsFinishReasons(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		const silent, said = `{"choices":[{"delta":{"content":""},"finish_reason":"stop"}]}`, `{"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`
		q, done := transcribing(field("stream", "true")), script.Data("[DONE]")
		for _, reply := range []script.Reply{
			events(said).Then(script.Pause(5*time.Second), script.Say(script.Data(said), script.Data(`{"choices":[],"usage":{}}`), done)),
			events(silent, "[DONE]"),
		} {
			w.Reply(reply, "a")
			w.Equal("transcript", w.Ask(q).Went("a/m").Body, reply.Body())
		}
		for _, cut := range []script.Reply{events(said), events(said, `{"choices":[{"delta":{"content":"and"}}]}`, "[DONE]")} {
			w.Reply(cut, "a")
			w.Ask(q).Went("a/m:missing_terminal_event")
		}
	})
}

func TestAnInputThatAServerCannotEmbedIsNoOutage(t *testing.T) {
	for _, message := range []string{"input is too large to process. increase the physical batch size", "failed to encode response: json: unsupported value: NaN"} {
		harness.InMemory(t, "max_fails 1;"+sameTwice, func(w *world) {
			w.Reply(ok(twoVectors), "b")
			w.Reply(script.Error(500, "", message), "a")
			for range 3 {
				w.Ask(embedding)
			}
			w.Equal(message, w.Order(), "ababab")
		})
	}
}

func TestABoundaryNeedsNoQuotes(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		w.Reply(ok(`{"text":"hi"}`), "a")
		q := transcribing()
		q.Body, q.Header = strings.ReplaceAll(q.Body, "--X", "----=_Part_1.2"), []string{"Content-Type", "multipart/form-data; boundary=--=_Part_1.2"}
		w.Ask(q).Went("a/m")
		w.Equal("its type", w.LastHit().Header.Get("Content-Type"), `multipart/form-data; boundary="--=_Part_1.2"`)
	})
}

func TestAudioIsNeverOpenedOrHeld(t *testing.T) {
	harness.InMemory(t, "combo combo a/m {; keep_alive 1s; hold answer; }", func(w *world) {
		w.Reply(labelled("audio/mpeg", mp3).After(5*time.Second).Then(script.Pause(time.Second), script.Say(mp3)), "a")
		a := w.Ask(speaking).Went("a/m")
		w.Equal("audio", []any{a.Body, a.First, a.Header.Get("Content-Type")}, []any{mp3 + mp3, 5 * time.Second, "audio/mpeg"})
	})
}

func TestAFormKeepsAllButItsModel(t *testing.T) {
	harness.InMemory(t, "combo combo a/m; combo edited {; target a/m {; set language `\"en\"`; unset prompt; }; }", func(w *world) {
		w.Reply(ok(`{"text":"hi"}`), "a")
		form := func(parts ...string) question { return uploading("/audio/translations", parts...) }
		list := field("g[]", "word") + field("g[]", "segment")
		for _, around := range [][2]string{{audioPart + list, ""}, {"", audioPart}, {list, audioPart + field("prompt", strings.Repeat("x", 1<<20))}} {
			w.Ask(form(around[0], field("model", "combo"), around[1])).Went("a/m")
			w.Equal("form", w.LastHit().Body == form(around[0], field("model", "m"), around[1]).Body, true)
			w.Equal("its type", w.LastHit().Header.Get("Content-Type"), "multipart/form-data; boundary=X")
		}
		w.Ask(form(field("prompt", "x"), field("model", "edited"), audioPart))
		w.Equal("edits", w.LastHit().Body, form(field("model", "m"), audioPart, field("language", "en")).Body)

		w.Order()
		for second, code := range map[string]string{
			field("model", "dear"): "duplicate_model", field("MODEL", "dear"): "duplicate_model",
			"--X\r\nContent-Disposition: form-data; name=model; filename=x\r\n\r\ndear\r\n":     "duplicate_model",
			"--X\r\nContent-Disposition: form-data; name=model; name*=utf-8''x\r\n\r\ndear\r\n": "invalid_form",
			field("prompt", "x\n"+strings.ReplaceAll(field("model", "dear"), "\r", "")):         "invalid_form",
			"--X--\r\n" + field("model", "dear"):                                                "invalid_form", strings.Repeat(field("x", "y"), 300): "invalid_form",
		} {
			w.Equal(second, w.Ask(transcribing(second)).Get("error.code").Str, code)
		}
		w.Equal("hits", w.Order(), "")

		w.Next = w.App("app")
		w.Reply(ok(`{}`), "app")
		for _, q := range []question{form(audioPart, field("model", "whisper")), form("no form"), {Path: "/v1/embeddings", Body: `{"model":"e5"}`}} {
			w.Equal("passed on", []any{w.Ask(q).Body, w.LastHit().Body}, []any{`{}`, q.Body})
		}
	})
}

func TestOnlyOneModelsVectorsAreReturned(t *testing.T) {
	harness.InMemory(t, "provider c {; model deployed {; same_as org/e5; }; }; combo combo combo:any combo:rest; combo any a/org/e5;"+
		"combo rest b/other c/deployed d/e5; combo v/* a/* b/other d/mirror/*", func(w *world) {
		w.Reply(script.Down, "a", "b", "c", "d")
		w.Ask(embedding).Failed(502, "all_models_failed").Excluded("b/other:different_model")
		w.Equal("hits", w.Order(), "acd")
		w.Post("/v1/embeddings", `{"model":"v/bge","input":"x"}`).Went("a/bge:upstream_error d/mirror/bge:upstream_error")
	})
}

func TestWhoCannotServeTheOtherEndpoints(t *testing.T) {
	for lines, why := range map[string]string{
		"provider a {; protocol messages; }; combo combo a/m":                "speaks only messages, which has no /embeddings",
		"combo combo a/m b/m {; strategy pipeline; }":                        "a pipeline cannot serve /embeddings",
		"combo combo combo:panel; combo panel a/m b/m {; strategy fusion; }": "a fusion cannot serve /embeddings",
	} {
		harness.InMemory(t, lines, func(w *world) {
			w.Has(w.Ask(embedding).Failed(400, "capability_mismatch").Body, why)
			w.Equal("hits", w.Order(), "")
		})
	}
}

func TestAnEndpointThatATargetLacksCostsItNoChat(t *testing.T) {
	for _, status := range []int{200, 401, 403, 404, 405, 500, 501} {
		harness.InMemory(t, sameTwice, func(w *world) {
			w.Reply(script.Error(status, "", "not here"), "a")
			w.Reply(ok(twoVectors), "b")
			for range 9 {
				w.Equal("embeddings", w.Ask(embedding).Provider(), "b")
			}
			w.Set(script.Healthy, "a")
			w.Ask(question{}).Went("a/m")
			w.Equal(fmt.Sprint("the success rate after ", status), *w.Handler.Snapshot()[0].Targets[0].SuccessRate, float64(1))
		})
	}
}

func TestAFailingEndpointIsStillPassedOver(t *testing.T) {
	for answered, state := range map[int]string{0: "available", 1: "suspect"} {
		harness.InMemory(t, "max_fails 2;"+sameTwice, func(w *world) {
			w.Reply(ok(twoVectors), "a", "b")
			for i := range answered + 3 {
				if i == answered {
					w.Reply(script.Down, "a")
				}
				w.Ask(embedding)
			}
			w.Equal("hits and state", []string{w.Order()[answered:], w.Handler.Snapshot()[0].Targets[0].State}, []string{"ababb", state})
		})
	}
}

func TestTheOtherEndpointsAreCharged(t *testing.T) {
	const lines = "client_key client-secret {; name endpoints; budget 100 day; };" +
		"provider a {; vendor openai; model m {; price 1 2; max_output_tokens 5; }; }; combo combo a/m"
	withLedger(t, lines, func(w *world, _ string) {
		for usage, want := range map[string][]any{
			`"usage":{"prompt_tokens":7}`: {int64(7), false}, `"usage":{"total_tokens":8}`: {int64(8), false},
			`"meta":{"tokens":{"input_tokens":9}}`: {int64(9), false}, `"meta":{"billed_units":{"search_units":1}}`: {int64(101), true},
		} {
			w.Reply(ok(`{"results":[{"index":0,"relevance_score":1}],`+usage+`}`), "a")
			attempt := kept(w, w.Ask(asking("/rerank", `"documents":["`+strings.Repeat("text", 100)+`"]`))).Attempts[0]
			w.Equal(usage, []any{attempt.Usage.Input, attempt.UsageEstimated}, want)
			w.Equal(usage+" has a cost", *attempt.Cost > 0, true)
		}
		w.Ask(speaking).Failed(400, "capability_mismatch").Excluded("a/m:unpriced")

		w.Reply(events(`{"choices":[{"text":"12345678","finish_reason":"stop"}]}`), "a")
		q := asking("/completions", `"stream":true,"max_tokens":900,"prompt":"x"`)
		w.Equal("estimated output", kept(w, w.Ask(q)).Attempts[0].Usage.Output, int64(2))
		w.Equal("the request", w.LastHit().Body,
			`{"model":"m","stream":true,"max_tokens":900,"prompt":"x","stream_options":{"include_usage":true}}`)
	})
}

func TestAQuotedFileIsNotLogged(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		w.Reply(script.Error(400, "", "cannot decode 'my diary'"), "a")
		w.Ask(transcribing()).Failed(400, "request_rejected")
		w.Lacks(w.Logged(), "diary")
	})
}

func TestAnEditMayNotChangeTheFormatOfAReply(t *testing.T) {
	const config = "combo combo {; target a/m {; unset response_format; unset stream_format; }; }"
	harness.InMemory(t, config, func(w *world) {
		w.Reply(ok(`{"text":"hi"}`), "a")
		for _, q := range []question{
			transcribing(field("response_format", "text")),
			transcribing(field("response_format", "srt")),
			asking("/audio/speech", `"input":"hi","stream_format":"sse"`),
		} {
			w.Ask(q).Failed(400, "capability_mismatch").Excluded("a/m:untranslatable")
		}
		w.Equal("order", w.Order(), "")
		w.Ask(transcribing(field("response_format", "verbose_json"))).Went("a/m")
	})
}
