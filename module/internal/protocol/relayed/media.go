package relayed

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func isImage(image *rawjson.Members) bool {
	return image.Text("b64_json") != "" || image.Text("url") != ""
}

func wholeImages(d *decoder, _ *protocol.Request, reply *rawjson.Members) string {
	if data := reply.Get("data"); data.First() == "" || data.Any(func(v rawjson.Value) bool { return !isImage(new(v.Members())) }) {
		return "the reply has no image, or an empty one"
	}
	return d.good()
}

func imageEvent(d *decoder, kind string, event *rawjson.Members) {
	if d.Show(isImage(event)); !strings.HasSuffix(kind, ".completed") {
		return
	}
	if !isImage(event) {
		d.Reject(failure.New(failure.EmptyOutput, "the finished image is empty"))
	}
	if d.done++; d.done >= d.Choices {
		d.Ended, d.Closed = true, true
	}
}

// SpeechForm is audio, unless the request asks for it in events.
func SpeechForm(r *protocol.Request) protocol.ReplyForm {
	if r.Body.Get("stream_format").Str() == "sse" {
		return protocol.Events
	}
	return protocol.Binary
}

func speechEvent(d *decoder, kind string, event *rawjson.Members) {
	if d.Show(event.Text("audio") != "" || event.Text("audio_data") != ""); kind == "speech.audio.done" {
		d.Ended, d.Closed = true, true
	}
}

// TranscriptForm goes by the request's response_format, unless it is streamed.
func TranscriptForm(r *protocol.Request) protocol.ReplyForm {
	if format := r.Body.Get("response_format").Str(); format == "text" || format == "srt" || format == "vtt" {
		return max(protocol.Text, protocol.Streamable(r))
	}
	return protocol.Streamable(r)
}

// wholeTranscript takes an empty text, which is what silence says.
func wholeTranscript(d *decoder, _ *protocol.Request, reply *rawjson.Members) string {
	if !reply.Get("text").IsString() {
		return "the reply has no text"
	}
	return d.good()
}

// IsTranscript reports whether a reply is the text or subtitles that were asked for.
func IsTranscript(r *protocol.Request, reply []byte) bool {
	text := bytes.TrimSpace(rawjson.TrimBOM(reply))
	if len(reply) == 0 || !strings.HasPrefix(http.DetectContentType(text), "text/plain") {
		return false
	}
	switch r.Body.Get("response_format").Str() {
	case "srt":
		return len(text) == 0 || bytes.Contains(text, []byte("-->"))
	case "vtt":
		return bytes.HasPrefix(text, []byte("WEBVTT"))
	}
	// vLLM answers in JSON even so.
	return !bytes.HasPrefix(text, []byte("{")) || rawjson.Valid(text) && rawjson.ValueOf(text).Get("text").IsString()
}

// transcriptEvent reads OpenAI's and Mistral's events, and vLLM's Chat chunks.
func transcriptEvent(d *decoder, kind string, event *rawjson.Members) {
	if choices := event.Get("choices"); choices != "" {
		d.Say(ir.TextBlock, choices.First().Get("delta", "content").Text())
		choicesEvent(d, kind, event)
		return
	}
	d.Show(event.Text("delta") != "" || event.Text("text") != "")
	if kind == "transcript.text.done" || kind == "transcription.done" {
		d.Show(event.Get("text").IsString())
		d.Ended, d.Closed = true, true
	}
}
