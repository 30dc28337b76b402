//go:build go1.26

// The routes that only the sweep uses.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/xml"
	"errors"
	"html/template"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"
)

var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return writer
}}

// withBytes reads all of source into a pooled buffer, for the time of use.
func withBytes(source io.Reader, use func([]byte)) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(source)
	if err == nil {
		use(buffer.Bytes())
	}
	return err
}

func handleEcho(w http.ResponseWriter, r *http.Request) {
	withBytes(r.Body, func(body []byte) {
		w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
		sendResponse(w, r.Header["Content-Type"], body)
	})
}

func handleJSONEcho(w http.ResponseWriter, r *http.Request) {
	var value any
	if json.NewDecoder(r.Body).Decode(&value) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	sendJSON(w, value)
}

type orderList struct {
	Prices []int `xml:"urn:shop order>price"`
}

func sendTotal(w http.ResponseWriter, orders orderList) {
	total := 0
	for _, price := range orders.Prices {
		total += price
	}
	sendJSON(w, map[string]int{"count": len(orders.Prices), "total": total})
}

func handleXMLTotal(w http.ResponseWriter, r *http.Request) {
	var orders orderList
	if xml.NewDecoder(r.Body).Decode(&orders) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	sendTotal(w, orders)
}

func handleSoapTotal(w http.ResponseWriter, r *http.Request) {
	var request struct {
		XMLName   xml.Name `xml:"http://schemas.xmlsoap.org/soap/envelope/ Envelope"`
		Arguments struct {
			XMLName  xml.Name `xml:"urn:shop GetOrders"`
			Customer string   `xml:"customer"`
		} `xml:"Body>GetOrders"`
	}
	request.Arguments.Customer = "Ng & sons"
	body, _ := xml.Marshal(&request)
	req, _ := http.NewRequestWithContext(r.Context(), "POST", upstream+"/soap", bytes.NewReader(body))
	req.Header.Set("Content-Type", "text/xml; charset=utf-8")
	req.Header.Set("SOAPAction", `"urn:shop/GetOrders"`)
	var response struct {
		Orders orderList `xml:"Body>GetOrdersResponse"`
	}
	res, err := client.Do(req)
	if err == nil {
		defer res.Body.Close()
		err = xml.NewDecoder(res.Body).Decode(&response)
	}
	if err != nil {
		sendError(w, err)
		return
	}
	sendTotal(w, response.Orders)
}

func handleDoubles(w http.ResponseWriter, r *http.Request) {
	n, _ := strconv.Atoi(r.FormValue("n"))
	sevenths := make([]float64, n)
	for k := range sevenths {
		sevenths[k] = float64(k+1) / 7
	}
	sendJSON(w, sevenths)
}

var pageView = template.Must(template.New("page").Parse(
	`<!doctype html><title>Three tasks</title><table>` +
		`{{range .}}<tr data-start="{{.Start}}"><td>{{.Start}}</td><td>{{.Item.Name}}</td></tr>{{end}}` +
		`</table>`))

func handlePage(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	ms, _ := strconv.Atoi(r.FormValue("ms"))
	var tasks [3]struct {
		Start int64
		Item  item
	}
	var errs [len(tasks)]error
	var calls sync.WaitGroup
	for k := range tasks {
		calls.Go(func() {
			tasks[k].Start = time.Since(began).Milliseconds()
			errs[k] = getItem(r.Context(), k+1, ms, &tasks[k].Item)
		})
	}
	calls.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		sendError(w, err)
		return
	}
	sendView(w, pageView, tasks[:])
}

func handleCall(w http.ResponseWriter, r *http.Request) {
	req, _ := http.NewRequestWithContext(r.Context(), "GET", upstream+r.FormValue("path"), nil)
	res, err := client.Do(req)
	if err == nil {
		defer res.Body.Close()
		err = withBytes(res.Body, func(body []byte) {
			sendJSON(w, map[string]int{"status": res.StatusCode, "length": len(body)})
		})
	}
	if err != nil {
		sendError(w, err)
	}
}

func handlePipe(w http.ResponseWriter, r *http.Request) {
	req, _ := http.NewRequestWithContext(r.Context(), "GET", upstream+r.FormValue("path"), nil)
	res, err := client.Do(req)
	if err != nil {
		sendError(w, err)
		return
	}
	defer res.Body.Close()
	w.Header()["Content-Type"] = res.Header["Content-Type"]
	w.Header()["Content-Length"] = res.Header["Content-Length"]
	w.WriteHeader(res.StatusCode)
	// The wrapper hides ReadFrom, which would use a smaller buffer.
	if _, err := io.CopyBuffer(struct{ io.Writer }{w}, res.Body, make([]byte, 64<<10)); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func handleBind(w http.ResponseWriter, r *http.Request) {
	name := r.PostFormValue("name")
	age, err := strconv.Atoi(r.PostFormValue("age"))
	if name == "" || utf8.RuneCountInString(name) > 40 || err != nil || age < 0 || age > 150 {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	sendJSON(w, struct {
		Name   string `json:"name"`
		Age    int    `json:"age"`
		Member bool   `json:"member"`
	}{name, age, r.PostFormValue("member") == "true"})
}

// As on the other servers, a large file goes to the disk.
func handleInspect(w http.ResponseWriter, r *http.Request) {
	if r.ParseMultipartForm(1<<20) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	var files [][]any
	for field, all := range r.MultipartForm.File {
		for _, file := range all {
			files = append(files, []any{field, file.Filename, file.Size})
		}
	}
	sendJSON(w, map[string]any{"files": files})
}

type compressed struct {
	http.ResponseWriter
	to *gzip.Writer
}

func (c compressed) Write(body []byte) (int, error) {
	c.Header().Del("Content-Length")
	return c.to.Write(body)
}

func handleGzipTable(w http.ResponseWriter, r *http.Request) {
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(w)
	w.Header().Set("Content-Encoding", "gzip")
	handleTable(compressed{w, writer}, r)
	writer.Close()
}

func init() {
	routes, _ := strconv.Atoi(os.Getenv("ROUTES"))
	for k := range routes {
		pattern := "GET /api/r" + strconv.Itoa(k+1) + "/items/{id}"
		http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			sendResponse(w, textType, []byte(r.PathValue("id")))
		})
	}
	http.HandleFunc("POST /{$}", handleEcho)
	http.HandleFunc("POST /json-echo", handleJSONEcho)
	http.HandleFunc("POST /xml-total", handleXMLTotal)
	http.HandleFunc("POST /bind", handleBind)
	http.HandleFunc("POST /inspect", handleInspect)
	http.HandleFunc("/call", handleCall)
	http.HandleFunc("/pipe", handlePipe)
	http.HandleFunc("/gzip/table", handleGzipTable)
	http.HandleFunc("/soap-total", handleSoapTotal)
	http.HandleFunc("/doubles", handleDoubles)
	http.HandleFunc("/page", handlePage)
}
