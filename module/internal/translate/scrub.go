package translate

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"
)

// Sealed reports whether Scrub could find anything in these bytes.
func Sealed(body []byte) bool { return bytes.Contains(body, []byte(marker)) }

// Scrub removes the reasoning that earlier translated turns left in a request
// bound for its own protocol, where a provider would reject it as forged. Every
// other byte stays. If there is none, it returns body itself.
func Scrub(protocol string, body []byte) []byte {
	if !Sealed(body) {
		return body
	}
	p, root := protocols[protocol], view(body)
	if p == nil || !root.isObject() {
		return body
	}
	scrubbed := rewriteList(root, p.history, p.scrub)
	if len(scrubbed) == len(root) {
		return body
	}
	start := bytes.IndexByte(body, '{')
	out := make([]byte, 0, len(body))
	return append(append(append(out, body[:start]...), scrubbed...), body[start+len(root):]...)
}

func scrubChat(message value) value {
	scrubbed := rewriteList(message, "reasoning_details", dropSealed("data"))
	if len(scrubbed) == len(message) {
		return message
	}
	return rewrite(scrubbed, func(key string, v value) value {
		if key == "reasoning_content" || key == "reasoning_details" && !v.isSet() {
			return ""
		}
		return v
	})
}

func scrubResponses(item value) value { return dropSealed("encrypted_content")(item) }

func scrubMessages(message value) value {
	scrubbed := rewriteList(message, "content", dropSealed("signature"))
	if len(scrubbed) < len(message) && !scrubbed.get("content").isSet() {
		return ""
	}
	return scrubbed
}

func dropSealed(field string) func(value) value {
	return func(v value) value {
		if isSeal(v.get(field)) {
			return ""
		}
		return v
	}
}

// rewriteList passes each item of an object's named list through edit.
func rewriteList(object value, name string, edit func(value) value) value {
	if !object.isObject() || !strings.Contains(string(object), marker) {
		return object
	}
	return rewrite(object, func(key string, list value) value {
		if key != name || !list.isArray() {
			return list
		}
		return rewrite(list, func(_ string, item value) value { return edit(item) })
	})
}

// rewrite passes each member of an object or array through edit, which removes
// one by returning nothing. It takes one pass, where sjson would take one for
// each removal.
func rewrite(container value, edit func(key string, v value) value) value {
	var out strings.Builder
	out.Grow(len(container))
	end, kept := 0, false
	gjson.Parse(string(container)).ForEach(func(key, member gjson.Result) bool {
		start := member.Index
		if container.isObject() {
			start = key.Index
		}
		edited := edit(key.Str, value(member.Raw))
		if end == 0 || kept && edited != "" {
			out.WriteString(string(container[end:start])) // the bracket, or a comma
		}
		if edited != "" {
			out.WriteString(string(container[start:member.Index]))
			out.WriteString(string(edited))
			kept = true
		}
		end = member.Index + len(member.Raw)
		return true
	})
	out.WriteString(string(container[end:]))
	return value(out.String())
}
