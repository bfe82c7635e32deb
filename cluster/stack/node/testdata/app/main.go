// Command app is the program in the tests' image. It serves what it sees of its container.
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
)

func main() {
	fmt.Println("started", os.Args[1:])
	if os.Args[1] == "exit" {
		code, _ := strconv.Atoi(os.Args[2])
		os.Exit(code)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() {
		<-stop
		fmt.Println("got SIGTERM")
		if os.Args[1] != "linger" {
			os.Exit(0)
		}
	}()

	answer := func(path string, f func(arg string) (string, error)) {
		http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			out, err := f(r.URL.RawQuery)
			if err != nil {
				w.WriteHeader(http.StatusInternalServerError)
				out = err.Error()
			}
			io.WriteString(w, out)
		})
	}
	answer("/args", func(string) (string, error) { return strings.Join(os.Args, " "), nil })
	answer("/env", func(name string) (string, error) { return os.Getenv(name), nil })
	answer("/id", func(string) (string, error) { return fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), nil })
	answer("/write", func(path string) (string, error) { return "ok", os.WriteFile(path, []byte("written"), 0o600) })
	answer("/remove", func(path string) (string, error) { return "ok", os.Remove(path) })
	answer("/read", func(path string) (string, error) {
		data, err := os.ReadFile(path)
		return string(data), err
	})
	answer("/mode", func(path string) (string, error) {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		return info.Mode().String(), nil
	})
	panic(http.ListenAndServe(os.Getenv("POD_IP")+":8080", nil))
}
