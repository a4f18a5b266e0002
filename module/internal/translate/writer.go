package translate

import "strconv"

// writer appends JSON and server-sent events to a buffer, minding the commas.
// An empty key writes an array's element, or the root.
type writer struct{ buf []byte }

func (w *writer) put(s string) *writer {
	w.buf = append(w.buf, s...)
	return w
}

func (w *writer) key(key string) *writer {
	if n := len(w.buf); n > 0 {
		if last := w.buf[n-1]; last != '{' && last != '[' && last != ' ' {
			w.buf = append(w.buf, ',')
		}
	}
	if key != "" {
		w.put(`"`).put(key).put(`":`)
	}
	return w
}

func (w *writer) object(key string) *writer { return w.key(key).put("{") }
func (w *writer) end() *writer              { return w.put("}") }
func (w *writer) array(key string) *writer  { return w.key(key).put("[") }
func (w *writer) endArray() *writer         { return w.put("]") }

// typed opens an object with its "type".
func (w *writer) typed(key, kind string) *writer { return w.object(key).text("type", text(kind)) }

// raw writes v, unless it is absent.
func (w *writer) raw(key string, v value) *writer {
	if v == "" {
		return w
	}
	return w.key(key).put(string(v))
}

func (w *writer) text(key string, t text) *writer {
	return w.key(key).put(`"`).put(string(t)).put(`"`)
}

// optional writes t, unless it is empty.
func (w *writer) optional(key string, t text) *writer {
	if t == "" {
		return w
	}
	return w.text(key, t)
}

func (w *writer) str(key, s string) *writer {
	w.key(key).put(`"`)
	w.buf = appendEscaped(w.buf, s)
	return w.put(`"`)
}

func (w *writer) int(key string, n int64) *writer {
	w.key(key)
	w.buf = strconv.AppendInt(w.buf, n, 10)
	return w
}

func (w *writer) bool(key string, b bool) *writer { return w.key(key).put(strconv.FormatBool(b)) }

// flag writes true, or nothing.
func (w *writer) flag(key string, b bool) *writer {
	if !b {
		return w
	}
	return w.bool(key, true)
}

// event opens a named event and the object that is its data; send closes both.
func (w *writer) event(name string) *writer {
	return w.put("event: ").put(name).put("\ndata: ").typed("", name)
}

func (w *writer) send() { w.put("}\n\n") }
