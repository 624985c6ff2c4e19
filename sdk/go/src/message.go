package agentyard

import (
	"encoding/json"
	"slices"
	"strings"

	model "agentyard/bindings/agentyard_agent_model"
	"go.bytecodealliance.org/pkg/wit/types"
)

// Message is what the caller sent, or an earlier message of the task.
type Message model.Message

// Part is one piece of a message or an artifact.
type Part = model.Part

// Text returns the text parts, one to a line. Parts marked as the user's own, as Google ADK does, win over the rest.
func (m Message) Text() string {
	marked := slices.ContainsFunc(m.Parts, fromUser)
	var lines []string
	for _, part := range m.Parts {
		if part.Content.Tag() == model.ContentText && (!marked || fromUser(part)) {
			lines = append(lines, part.Content.Text())
		}
	}
	return strings.Join(lines, "\n")
}

func fromUser(part Part) bool {
	text, present := part.Metadata.Get()
	var metadata map[string]json.RawMessage
	return present && json.Unmarshal([]byte(text), &metadata) == nil && string(metadata["is_user_input"]) == "true"
}

// Text makes a text part.
func Text(text string) Part {
	return Part{Content: model.MakeContentText(valid(text))}
}

// Data makes a data part. It panics if encoding/json cannot encode the value.
func Data(value any) Part {
	return Part{Content: model.MakeContentData(encode(value))}
}

// File makes a part that holds a file. The name and the media type may be empty.
func File(content []byte, name, mediaType string) Part {
	return Part{Content: model.MakeContentRaw(content), Filename: optional(name), MediaType: optional(mediaType)}
}

// Link makes a part that says where a file is.
func Link(url string) Part {
	return Part{Content: model.MakeContentUrl(valid(url))}
}

// A Go string may hold any bytes, but handing the host one that is not UTF-8 traps.
func valid(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

func optional(text string) types.Option[string] {
	if text == "" {
		return types.None[string]()
	}
	return types.Some(valid(text))
}
