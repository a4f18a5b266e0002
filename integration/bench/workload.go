//go:build unix

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// A workload is one request, sent many times, and the upstream's reply to it.
type workload struct {
	name     string
	limit    float64 // the ratio to stay within, if there is one
	protocol script.Protocol
	path     string // if not the protocol's
	model    string // for a protocol that names it in the path
	request  string
	reply    script.Reply

	// translated is the answer's text, if the gateway does not pass on the bytes.
	translated string

	// overSocket is whether the gateway gets the request as a turn on a WebSocket.
	overSocket bool

	// earlierTurns is set if the gateway gets the conversation once, in that many turns,
	// and then only turns that name the last response.
	earlierTurns int

	requests, clients int // in one round
}

func words(n int) string { return strings.TrimSpace(strings.Repeat("token ", n)) }

// small is a 1 KB request whose answer is not streamed.
func small() workload {
	return workload{
		name:     "1 KB whole",
		limit:    1.15,
		protocol: script.Chat,
		requests: 3000,
		clients:  16,
		request:  script.Chat.Request("combo", false, words(155)),
		reply:    script.Chat.Answer(false, words(128)),
	}
}

// smallGemini is small, in Gemini.
func smallGemini() workload {
	w := small()
	w.name = "1 KB whole, gemini"
	w.protocol = script.Gemini
	w.path = script.Gemini.PathFor("to-gemini", false)
	w.request = script.Gemini.Request("to-gemini", false, words(155))
	w.reply = script.Gemini.Answer(false, words(128))
	return w
}

// hosted is small, with as many headers as a hosted provider sends.
func hosted() workload {
	w := small()
	w.name = "1 KB with 20 more headers"
	w.limit = 0
	for line := range strings.Lines(`Access-Control-Expose-Headers: X-Request-ID
Alt-Svc: h3=":443"; ma=86400
Cf-Cache-Status: DYNAMIC
Cf-Ray: 8f1c2d3e4a5b6c7d-FRA
Openai-Organization: user-0123456789abcdefghijklmn
Openai-Processing-Ms: 412
Openai-Project: proj_0123456789abcdefghijklmn
Openai-Version: 2020-10-01
Server: cloudflare
Set-Cookie: __cf_bm=0123456789abcdefghijklmnopqrstuvwxyz; path=/; HttpOnly; Secure; SameSite=None
Strict-Transport-Security: max-age=31536000; includeSubDomains; preload
X-Content-Type-Options: nosniff
X-Envoy-Upstream-Service-Time: 431
X-Ratelimit-Limit-Requests: 10000
X-Ratelimit-Limit-Tokens: 30000000
X-Ratelimit-Remaining-Requests: 9999
X-Ratelimit-Remaining-Tokens: 29999750
X-Ratelimit-Reset-Requests: 6ms
X-Ratelimit-Reset-Tokens: 0s
X-Request-Id: req_0123456789abcdef0123456789abcdef`) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		w.reply = w.reply.With(name, value)
	}
	return w
}

// stream is a 1 KB request whose answer has that many events of text.
func stream(p script.Protocol, events int) workload {
	return workload{
		name:     fmt.Sprintf("%d events, %s", events, p),
		limit:    1.15,
		protocol: p,
		model:    "to-" + string(p),
		requests: max(8, 100000/events),
		clients:  8,
		request:  p.Request("combo", true, words(155)),
		reply:    p.Answer(true, words(events)),
	}
}

// agent is a conversation of about that size, with a streamed answer.
func agent(p script.Protocol, size int) workload {
	w := stream(p, 200)
	w.name = fmt.Sprintf("%d KB agent, %s", size>>10, p)
	w.limit = 1.25
	w.request = conversation(p, "combo", size)
	w.requests = max(4, 120<<20/size)
	return w
}

// notStored is what Codex says in each request, as it sends its whole conversation.
const notStored = `"store":false,`

// keptAgent is an agent whose requests are encrypted and written to disk. This is the
// worst case, since none of them continues another.
func keptAgent(size int) workload {
	w := agent(script.Responses, size)
	w.name += ", all of it kept"
	w.limit = 2
	w.request = strings.Replace(w.request, notStored, "", 1)
	return w
}

// ruledAgent is an agent whose vendor has rules that make the gateway read the
// whole conversation.
func ruledAgent(p script.Protocol, size int) workload {
	w := agent(p, size)
	vendor := "OpenAI"
	w.model = "by-rules"
	if p == script.Gemini {
		vendor = "Google"
		w.model = "by-google"
	}
	w.name = fmt.Sprintf("%d KB agent, %s by %s's rules", size>>10, p, vendor)
	w.request = conversation(p, w.model, size)
	return w
}

// replicatedAgent is an agent whose provider has 100 replicas to choose from.
func replicatedAgent(p script.Protocol, size int) workload {
	w := agent(p, size)
	w.name = fmt.Sprintf("%d KB agent, %s at 100 replicas", size>>10, p)
	w.limit = 1.4
	w.request = conversation(p, "by-replicas", size)
	return w
}

// paced is many streams at once, whose events come at a real model's pace.
func paced() workload {
	const events = 100
	w := stream(script.Chat, events)
	w.name = "100 paced streams"
	w.limit = 1.15
	w.requests = 100
	w.clients = 100
	var steps []script.Step
	for _, step := range w.reply.Steps {
		steps = append(steps, step, script.Pause(20*time.Millisecond))
	}
	w.reply = script.Stream(steps[:len(steps)-1]...)
	return w
}

// translated is a stream from a client of one protocol to a provider of another.
func translated(from, to script.Protocol) workload {
	w := stream(to, 200)
	w.name = fmt.Sprintf("200 events, %s from %s", from, to)
	w.limit = 1.4
	w.translated = words(200)
	w.protocol = from
	w.request = from.Request("to-"+string(to), true, words(155))
	w.requests = 300
	return w
}

// translatedAgent is translated, with a conversation of about that size.
func translatedAgent(from, to script.Protocol, size int) workload {
	w := translated(from, to)
	w.name = fmt.Sprintf("%d KB agent, %s from %s", size>>10, from, to)
	w.limit = 1.7
	w.request = conversation(from, "to-"+string(to), size)
	w.requests = 60 << 20 / size
	return w
}

// embeddings has a reply of about that size, in vectors of OpenAI's usual length.
func embeddings(size int) workload {
	random := rand.New(rand.NewPCG(1, 2))
	var inputs, entries []string
	for total := 0; total < size; total += len(entries[len(entries)-1]) {
		vector := make([]float32, 1536)
		for i := range vector {
			vector[i] = float32(random.NormFloat64() / 40)
		}
		numbers, _ := json.Marshal(vector) // they are finite
		entries = append(entries, fmt.Sprintf(`{"object":"embedding","index":%d,"embedding":%s}`, len(entries), numbers))
		inputs = append(inputs, strconv.Quote(words(20)))
	}
	return workload{
		name:     fmt.Sprintf("%d KB of embeddings", size>>10),
		limit:    1.6,
		path:     "/v1/embeddings",
		requests: 200,
		clients:  8,
		request:  `{"model":"combo","input":[` + strings.Join(inputs, ",") + `]}`,
		reply: script.JSON(http.StatusOK, `{"object":"list","data":[`+strings.Join(entries, ",")+
			`],"model":"first","usage":{"prompt_tokens":1000,"total_tokens":1000}}`),
	}
}

// conversation returns an agent's request: turns of source code, full of
// escapes, with model as the last key.
func conversation(p script.Protocol, model string, size int) string {
	lines := []string{
		"func (s *Server) handle(w http.ResponseWriter, r *http.Request) error {\n",
		"\tif err := s.check(r.Context(), \"read_only\"); err != nil {\n",
		"\t\treturn fmt.Errorf(\"cannot serve %q: %w\", r.URL.Path, err)\n",
		"\t}\n",
		"\t// The cache may be cold, in which case the caller waits for the first copy.\n",
		"I ran the tests again, and the only one that still fails is the timeout case in the café example.\n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var turns []string
	for total := 0; total < size; total += len(turns[len(turns)-1]) {
		var text strings.Builder
		for range 5 + random.IntN(60) {
			text.WriteString(lines[random.IntN(len(lines))])
		}
		quoted, _ := json.Marshal(text.String()) // a string always marshals
		turns = append(turns, turn(p, len(turns)%2 == 0, string(quoted)))
	}
	if len(turns)%2 == 0 {
		turns = append(turns, turn(p, true, `"q"`))
	}
	if p == script.Gemini {
		return `{"contents":[` + strings.Join(turns, ",") + `]}`
	}
	options := `"stream":true,`
	if p == script.Responses {
		options += notStored
	}
	return fmt.Sprintf(`{%s:[%s],%s"model":%q}`, historyKey[p], strings.Join(turns, ","), options, model)
}

// turn returns a message of the user's or the model's. Its text is JSON.
func turn(p script.Protocol, isUsers bool, text string) string {
	switch {
	case p == script.Gemini && isUsers:
		return `{"role":"user","parts":[{"text":` + text + `}]}`
	case p == script.Gemini:
		return `{"role":"model","parts":[{"text":` + text + `}]}`
	case isUsers:
		return `{"role":"user","content":` + text + `}`
	}
	return `{"role":"assistant","content":` + text + `}`
}

// post sends the workload's request once, as part of that session.
func (s *server) post(w workload, session int) (*http.Response, error) {
	url := "http://" + s.Address + "/up" + cmp.Or(w.path, w.protocol.PathFor(w.model, true))
	r, err := http.NewRequest(http.MethodPost, url, strings.NewReader(w.request))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+clientKey)
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Session-Id", strconv.Itoa(session))
	return s.client.Do(r)
}

// A cost is what one request took in a round, in microseconds. The CPU is the
// server's mean, and the latency is the median.
type cost struct{ cpu, latency float64 }

// round sends the workload's requests and checks every answer.
func (b *bench) round(s *server, w workload) (cost, error) {
	if w.earlierTurns > 0 && s != b.proxy {
		var err error
		w.request, err = b.nextTurn(s, w)
		if err != nil {
			return cost{}, err
		}
	}
	b.upstream.Set(script.Always(w.reply), "up")
	if w.overSocket && s != b.proxy {
		return b.socketRound(s, w)
	}
	want := w.reply.Body()
	right := func(body *bytes.Buffer) bool { return string(body.Bytes()) == want } //nolint:staticcheck // String would copy
	if w.translated != "" && s != b.proxy {
		right = func(body *bytes.Buffer) bool {
			read := w.protocol.Read(true, body.String())
			return read.Text == w.translated && read.Ended && read.Errors == nil
		}
	}

	bodies := make([]bytes.Buffer, w.clients)
	return s.measure(w, func(client int) (time.Duration, error) {
		began := time.Now()
		response, err := s.post(w, client)
		if err != nil {
			return 0, err
		}
		body := &bodies[client]
		body.Reset()
		_, err = body.ReadFrom(response.Body)
		latency := time.Since(began)
		_ = response.Body.Close()
		if err != nil || response.StatusCode != http.StatusOK || !right(body) {
			return 0, fmt.Errorf("%s: wrong answer (%v): %d %.300s", w.name, err, response.StatusCode, body)
		}
		return latency, nil
	})
}

// measure returns the cost of one round. ask makes one request as that client, and
// returns how long the answer took.
func (s *server) measure(w workload, ask func(client int) (time.Duration, error)) (cost, error) {
	before, err := s.usage("")
	if err != nil {
		return cost{}, err
	}
	latencies := make([]float64, w.requests)
	var sent atomic.Int64
	var clients errgroup.Group
	for client := range w.clients {
		clients.Go(func() error {
			for {
				// Each client takes the next request until none is left.
				i := sent.Add(1) - 1
				if i >= int64(w.requests) {
					return nil
				}
				latency, err := ask(client)
				if err != nil {
					return err
				}
				latencies[i] = float64(latency.Microseconds())
			}
		})
	}
	if err := clients.Wait(); err != nil {
		return cost{}, err
	}
	after, err := s.usage("")
	cpu := float64((after.CPU - before.CPU).Microseconds())
	return cost{cpu: cpu / float64(w.requests), latency: median(latencies)}, err
}
