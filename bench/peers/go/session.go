//go:build go1.26

// A session in an encrypted cookie.
package main

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"time"
)

type session struct {
	Expires int64 `json:"expires"`
	Visits  int   `json:"visits"`
}

var sealer cipher.AEAD

func openSession(r *http.Request) (found session, valid bool) {
	cookie, err := r.Cookie("session")
	if err != nil {
		return found, false
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value)
	text, err := sealer.Open(nil, nil, sealed, nil)
	valid = err == nil && json.Unmarshal(text, &found) == nil && found.Expires > time.Now().Unix()
	return found, valid
}

func countVisit(w http.ResponseWriter, r *http.Request) {
	current, valid := openSession(r)
	if !valid {
		current = session{Expires: time.Now().Add(24 * time.Hour).Unix()}
	}
	current.Visits++
	text, _ := json.Marshal(&current)
	http.SetCookie(w, &http.Cookie{
		Name: "session", Value: base64.RawURLEncoding.EncodeToString(sealer.Seal(nil, nil, text, nil)),
		Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
	w.Header().Set("Cache-Control", "no-store")
	sendJSON(w, current.Visits)
}

func init() {
	key := os.Getenv("SESSION_KEY")
	if key == "" {
		return
	}
	block, err := aes.NewCipher([]byte(key))
	if err == nil {
		sealer, err = cipher.NewGCMWithRandomNonce(block)
	}
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/visits", countVisit)
}
