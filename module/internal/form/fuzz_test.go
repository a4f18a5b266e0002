package form

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"testing"
)

// plainly returns the models in a form, and its other parts, as mime/multipart reads them.
func plainly(body []byte) (models, others []string, err error) {
	for r := multipart.NewReader(bytes.NewReader(body), "b"); ; {
		part, err := r.NextRawPart()
		if err == io.EOF {
			return models, others, nil
		} else if err != nil {
			return nil, nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, nil, err
		}
		// FormName would want the type form-data, which not every server does.
		if _, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")); params["name"] == "model" {
			models = append(models, string(content))
		} else {
			others = append(others, part.FormName(), string(content))
		}
	}
}

// FuzzForm checks that an upstream finds the target's model in a form, and no
// other, and the rest as the client sent it.
func FuzzForm(f *testing.F) {
	const head = "--b\r\nContent-Disposition: form-data; name="
	f.Add([]byte(head + "\"model\"\r\n\r\nm\r\n" + head + "file; filename=\"f\"\r\nContent-Type: a/b\r\n\r\n--bx\r\n\x00\r\n--b--\r\n"))
	f.Add([]byte("before\r\n" + head + "n\r\n\r\n2\r\n" + head + "model\r\nX: y\r\n\r\n\r\n--b--"))
	f.Add([]byte("--b\r\nContent-Disposition:0;nAme=\"model\"\r\n\r\n0\r\n--b--"))
	f.Fuzz(func(t *testing.T, body []byte) {
		form, err := Parse("multipart/form-data; boundary=b", body)
		if err != nil || len(form.Fields.Lookalikes("model")) != 1 || form.Fields.Get("model").Text() == "" { // it names no combo
			return
		}
		if same := bytes.Join(form.Pieces(form.Fields), nil); !bytes.HasSuffix(body, same) {
			t.Fatalf("with no change, got %q", same)
		}
		sent := bytes.Join(form.Pieces(form.Fields.With("model", []byte(`"target"`))), nil)
		models, others, err := plainly(sent)
		if err != nil { // the upstream refuses it
			return
		}
		if slices.ContainsFunc(models, func(model string) bool { return model != "target" }) || len(models) > 1 {
			t.Fatalf("the models of %q are %q", sent, models)
		}
		if _, want, err := plainly(body); err == nil && !slices.Equal(others, want) {
			t.Fatalf("got the parts %q, want %q", others, want)
		}
	})
}
