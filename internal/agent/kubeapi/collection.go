package kubeapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// List names no resource version, so that an API server that lags cannot answer with the past.
// decode reads one object, and returns what is kept of it and its resource version.
func List[T any](
	ctx context.Context, c *Client, path string, decode func(*json.Decoder) (T, string, error),
) (items []T, version string, err error) {
	body, err := c.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, "", err
	}
	defer body.Close()
	return DecodeList(body, decode)
}

// DecodeList reads a list one item at a time, since a large cluster's is
// many times the memory that this process may use. A list cut short is an error.
func DecodeList[T any](r io.Reader, decode func(*json.Decoder) (T, string, error)) (items []T, version string, err error) {
	dec := json.NewDecoder(r)
	if err := expect(dec, '{'); err != nil {
		return nil, "", err
	}
	var meta struct{ ResourceVersion string }
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return nil, "", err
		}
		switch key {
		case "metadata":
			err = dec.Decode(&meta)
		case "items":
			items, err = decodeItems(dec, decode)
		default:
			err = dec.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, "", err
		}
	}
	if err := expect(dec, '}'); err != nil {
		return nil, "", err
	}
	if meta.ResourceVersion == "" {
		return nil, "", errors.New("the list has no resource version")
	}
	return items, meta.ResourceVersion, nil
}

func decodeItems[T any](dec *json.Decoder, decode func(*json.Decoder) (T, string, error)) ([]T, error) {
	open, err := dec.Token()
	if err != nil || open == nil {
		return nil, err
	}
	if open != json.Delim('[') {
		return nil, fmt.Errorf("found %v in place of the list's items", open)
	}
	var items []T
	for dec.More() {
		item, _, err := decode(dec)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, expect(dec, ']')
}

func expect(dec *json.Decoder, want json.Delim) error {
	got, err := dec.Token()
	if err == nil && got != want {
		return fmt.Errorf("found %v in place of %v", got, want)
	}
	return err
}

// Event is one element of a watch.
type Event struct {
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
}

// Watch hands the events after version to apply, until the API ends the watch after length, or apply fails.
// It calls accepted once the API has begun to answer. An ERROR event is returned as a *StatusError.
func (c *Client) Watch(ctx context.Context, path, version string, length time.Duration, accepted func(), apply func(Event) error) error {
	query := url.Values{
		"watch":               {"true"},
		"allowWatchBookmarks": {"true"},
		"resourceVersion":     {version},
		"timeoutSeconds":      {strconv.Itoa(int(length.Seconds()))},
	}
	body, err := c.open(ctx, http.MethodGet, path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	accepted()
	for dec := json.NewDecoder(body); ; {
		var event Event
		switch err := dec.Decode(&event); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case event.Type == "ERROR":
			var status StatusError
			return cmp.Or[error](json.Unmarshal(event.Object, &status), &status)
		}
		if err := apply(event); err != nil {
			return err
		}
	}
}
