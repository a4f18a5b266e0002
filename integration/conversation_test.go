package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

var (
	conversationSteps = flag.Int("conversation.steps", 400, "the steps of TestConversationsSurvive")
	conversationSeed  = flag.Uint64("conversation.seed", 1, "the seed of TestConversationsSurvive")
)

// Providers a and b store responses, each for itself. Providers c and d store nothing.
const conversationConfig = `max_fails 1000;
	provider a {; protocol responses; }; provider b {; protocol responses; };
	provider c {; protocol chat; }; provider d {; protocol messages; };
	combo combo a/m b/m c/m d/m`

// utterance finds the questions and answers in a request. Each has its turn's number.
var utterance = regexp.MustCompile(`(question|answer)-\d+`)

// recallingModels plays the providers. Each answer says what its model has read, so a
// client can tell whether that was exactly its conversation.
type recallingModels struct {
	mu   sync.Mutex
	down map[string]bool

	// responses has each stored conversation by provider and id, and items each stored answer.
	responses map[string][]string
	items     map[string]string

	// read has all that the model had read when it gave each answer.
	read map[string][]string
}

func (m *recallingModels) reply(h *script.Hit) script.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.down[h.Provider] {
		return script.Down
	}
	if h.Body == "" { // This is a DELETE.
		delete(m.responses, h.Provider+filepath.Base(h.URI))
		return script.JSON(200, `{"deleted":true}`)
	}

	var read []string
	if id := h.Get("previous_response_id").Str; id != "" {
		read = slices.Clone(m.responses[h.Provider+id])
		if read == nil {
			return script.Error(400, "previous_response_not_found", "Previous response not found.")
		}
	}
	for _, item := range h.Get("[input,messages].@flatten").Array() {
		text := item.Raw
		if item.Get("type").Str == "item_reference" {
			text = m.items[h.Provider+item.Get("id").Str]
		}
		if text == "" {
			return script.Error(404, "", "Item with id not found.")
		}
		read = append(read, utterance.FindAllString(text, -1)...)
	}

	id := fmt.Sprint(len(m.read))
	answer := "answer-" + id
	m.read[answer] = read
	if h.Protocol() != script.Responses {
		return h.Answer(answer)
	}
	item := `{"type":"message","role":"assistant","id":"msg_` + id + `","content":[{"type":"output_text","text":"` + answer + `"}]}`
	response := `{"id":"resp_` + id + `","object":"response","status":"completed","output":[` + item + `]}`
	m.responses[h.Provider+"resp_"+id] = append(slices.Clone(read), answer)
	m.items[h.Provider+"msg_"+id] = answer
	if h.Get("stream").Bool() {
		return script.Stream(script.Say(script.Item("done", 0, item), script.Event("response.completed", `"response":`+response)))
	}
	return script.JSON(200, response)
}

// A clientTurn is a response as its client remembers it.
type clientTurn struct {
	id     string
	itemID string

	// said is the whole conversation, and input is that with references for the answers.
	said  []string
	input []string

	previous *clientTurn
	deleted  bool
}

// lacksItems reports whether a response of the conversation, and so its item, has been deleted.
func (t *clientTurn) lacksItems() bool {
	for ; t != nil; t = t.previous {
		if t.deleted {
			return true
		}
	}
	return false
}

// A restartable is a Caddy process that keeps its data directory.
type restartable struct {
	*world
	process *rig.Process
	config  string
}

func (n *restartable) start() {
	n.process = n.Spawn(n.config, "STORE_PASSWORD="+storePassword)
}

// Clients continue, fork and delete conversations at two nodes, while providers fail or
// lose what they stored, and nodes reload and restart. Nothing here loses a kept response,
// so only one that was deleted may be an error.
func TestConversationsSurvive(t *testing.T) {
	s := startStore(t)
	models := &recallingModels{responses: map[string][]string{}, items: map[string]string{}, read: map[string][]string{}}
	nodes := []*restartable{{world: live.New(t)}, {world: live.New(t)}}
	nodes[1].Upstream, nodes[1].Providers = nodes[0].Upstream, nodes[0].Providers
	nodes[0].Set(models.reply, "a", "b", "c", "d")
	for _, n := range nodes {
		n.config = s.config() + conversationConfig
		n.start()
	}

	random := rand.New(rand.NewPCG(*conversationSeed, 0))
	var turns []*clientTurn
	counts := map[string]int{}
	for step := range *conversationSteps {
		n := nodes[random.IntN(len(nodes))]
		var chosen *clientTurn
		if len(turns) > 0 && random.IntN(12) > 0 {
			// Recent turns are the likeliest, so conversations grow long.
			chosen = turns[len(turns)-1-random.IntN(1+random.IntN(min(len(turns), 10)))]
		}

		switch action := random.IntN(100); {
		case action < 2:
			counts["restart"]++
			n.process.Stop()
			n.start()
		case action < 5:
			counts["reload"]++
			n.Load(n.config)
		case action < 20:
			models.mu.Lock()
			models.down = map[string]bool{"a": random.IntN(2) == 0, "b": random.IntN(2) == 0, "c": random.IntN(2) == 0}
			if random.IntN(4) == 0 {
				clear(models.responses)
				clear(models.items)
			}
			models.mu.Unlock()
		case action < 26 && chosen != nil && !chosen.deleted:
			counts["delete"]++
			n.Equal("DELETE", n.Ask(question{Method: http.MethodDelete, Path: "/v1/responses/" + chosen.id}).Status, 200)
			chosen.deleted = true
		default:
			turn, provider := takeTurn(n.world, models, random, chosen, fmt.Sprint("question-", step))
			counts["served by "+provider]++
			if turn != nil {
				turns = append(turns, turn)
			}
		}
	}
	t.Log(counts)
	if len(counts) != 8 {
		t.Errorf("some kinds of step never happened: %v", counts)
	}

	// Nothing that is stored gives away a prompt, or the id that would open it.
	var stored strings.Builder
	for _, key := range s.Keys(t.Context(), "*").Val() {
		stored.WriteString(key + s.Get(t.Context(), key).Val())
	}
	for _, n := range nodes {
		// A node writes after a pause, and each of its runs may have been killed sooner than that.
		path := filepath.Join(filepath.Dir(n.Config.Log), "caddy", "combos", "responses.db")
		n.Eventually("the file of responses", func() bool {
			_, err := os.Stat(path)
			return err == nil
		})
		file, err := os.ReadFile(path)
		n.Must(err)
		stored.Write(file)
	}
	if found := regexp.MustCompile(`question-|answer-|resp_|msg_`).FindString(stored.String()); found != "" {
		t.Errorf("%q is stored in the clear", found)
	}
}

// takeTurn adds a question to a conversation, which may be nil, and checks what the model
// read. It returns nil and no provider if the client rightly got an error.
func takeTurn(w *world, models *recallingModels, random *rand.Rand, previous *clientTurn, prompt string) (*clientTurn, string) {
	w.Helper()
	turn := &clientTurn{previous: previous}
	message := `{"role":"user","content":"` + prompt + `"}`
	fields := `"input":[` + message + `]`
	mustFail, mayFail := false, false
	if previous != nil {
		turn.said = slices.Clone(previous.said)
		turn.input = slices.Clone(previous.input)
		if random.IntN(3) == 0 {
			fields = `"input":[` + strings.Join(turn.input, ",") + "," + message + `]`
			mayFail = previous.lacksItems()
		} else {
			fields += `,"previous_response_id":"` + previous.id + `"`
			// A holder that was down for the deletion still has its own copy.
			mayFail = previous.deleted
			mustFail = previous.deleted && len(previous.id) > 20
		}
	}
	turn.said = append(turn.said, prompt)

	stream := random.IntN(2) == 0
	a := w.Ask(question{Protocol: script.Responses, Stream: stream, Body: fmt.Sprintf(`{"model":"combo","stream":%v,%s}`, stream, fields)})
	if a.Status != 200 && mayFail {
		return nil, ""
	}
	if a.Status != 200 || mustFail {
		w.Fatalf("%s got %d %s", fields, a.Status, a.Body)
	}

	response := finalResponse(a, stream)
	answer := response.Get("output.0.content.0.text").Str
	models.mu.Lock()
	defer models.mu.Unlock()
	if !slices.Equal(models.read[answer], turn.said) {
		w.Fatalf("for %s, provider %s read %v, want %v", fields, a.Provider(), models.read[answer], turn.said)
	}
	if mayFail { // A provider has supplied what was deleted here, so only it could go on.
		return nil, a.Provider()
	}
	turn.id, turn.itemID = response.Get("id").Str, response.Get("output.0.id").Str
	turn.said = append(turn.said, answer)
	turn.input = append(turn.input, message, `{"type":"item_reference","id":"`+turn.itemID+`"}`)
	return turn, a.Provider()
}

// finalResponse returns the finished response in an answer.
func finalResponse(a *harness.Answer, stream bool) gjson.Result {
	if !stream {
		return gjson.Parse(a.Body)
	}
	return gjson.Get(a.Body[strings.LastIndex(a.Body, "data: ")+len("data: "):], "response")
}

const keptOnChat = "provider a {; protocol chat; }; combo combo a/m"

func continues(id, prompt string) question {
	return question{Protocol: script.Responses, Prompt: prompt, Fields: []string{`"previous_response_id":"` + id + `"`}}
}

func TestAConversationOutlivesTheStore(t *testing.T) {
	s := startStore(t)
	one, two := twoNodes(t, s.config()+keptOnChat)
	s.stop()
	first := one.Ask(question{Protocol: script.Responses, Prompt: "first-question"}).ServedBy("a").Get("id").Str
	second := one.Ask(continues(first, "second-question")).ServedBy("a").Get("id").Str
	two.Equal("at the other node", two.Ask(continues(second, "lost")).Get("error.code").Str, "previous_response_not_found")
	one.Equal("DELETE", one.Ask(question{Method: http.MethodDelete, Path: "/v1/responses/" + first}).Status, 503)

	// The next turn brings the store all that it has missed.
	s.start()
	one.Eventually("the other node to have the conversation", func() bool {
		third := one.Ask(continues(second, "third-question")).Get("id").Str
		return two.Ask(continues(third, "fourth-question")).Status == 200
	})
	one.Has(one.LastHit().Body, "first-question", "second-question", "third-question", "fourth-question")
}

func TestTheStoreHoldsNoMoreThanTheNodes(t *testing.T) {
	s := startStore(t)
	w := live.New(t)
	w.Spawn(s.config()+"keep_responses 1h 100KB;"+keptOnChat, "STORE_PASSWORD="+storePassword)
	for i := range 30 {
		w.Ask(question{Protocol: script.Responses, Prompt: fmt.Sprint(i, strings.Repeat(" word", 4000))}).ServedBy("a")
	}
	w.Equal("turns", len(s.keys("turn")), 4)
	w.Equal("ids", len(s.keys("id")), 8)
	for _, key := range slices.Concat(s.keys("turn"), s.keys("id")) {
		life := s.TTL(t.Context(), key).Val()
		w.Equal("it expires in an hour", life > 59*time.Minute && life < 61*time.Minute, true)
	}
}
