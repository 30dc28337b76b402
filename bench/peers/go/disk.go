//go:build go1.26

// Files under one directory. As on the probe, a write is atomic and durable.
package main

import (
	"crypto/rand"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
)

var (
	directory *os.Root
	bytesType = []string{"application/octet-stream"}
)

func readFile(w http.ResponseWriter, r *http.Request) {
	content, err := directory.ReadFile(r.PathValue("name"))
	if err != nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	sendResponse(w, bytesType, content)
}

func replaceFile(name string, source io.Reader) error {
	temporary := "." + rand.Text()
	file, err := directory.Create(temporary)
	if err != nil {
		return err
	}
	var written error
	err = withBytes(source, func(content []byte) { _, written = file.Write(content) })
	if err = errors.Join(err, written, file.Sync(), file.Close()); err == nil {
		err = directory.Rename(temporary, name)
	}
	if err != nil {
		return errors.Join(err, directory.Remove(temporary))
	}
	parent, err := directory.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

func writeFile(w http.ResponseWriter, r *http.Request) {
	if replaceFile(r.PathValue("name"), r.Body) != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	sendResponse(w, textType, done)
}

func init() {
	path := os.Getenv("DISK_DIR")
	if path == "" {
		return
	}
	var err error
	if directory, err = os.OpenRoot(path); err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("GET /disk/{name}", readFile)
	http.HandleFunc("POST /disk/{name}", writeFile)
}
