package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
)

func (w Weir) uiCommand() *cli.Command {
	return &cli.Command{
		Name: "ui", Usage: "print an address that opens the dashboard and signs in", ArgsUsage: "[ID]",
		Description: "With no -m, it is the dashboard of the local job that has --listen; ID chooses among several.\n" +
			"The address holds the API token, so keep it as secret as that.\n\nweir ui -m host1:8081",
		Flags:  []cli.Flag{addressFlag()},
		Action: w.jobAction(0, 1, (*invocation).ui),
	}
}

type signIn struct {
	URL string `json:"url"`
}

func (in *invocation) ui() (err error) {
	address := in.address()
	if address == "" {
		address, err = in.localDashboard()
	} else if in.Args().Present() {
		_, err = in.namedJob()
	}
	if err != nil {
		return err
	}
	server, err := api.Dial(address, in.home)
	if err != nil {
		return err
	}
	url, err := server.SignIn(in.Context.Context)
	if err != nil {
		return err
	}
	return report(in, signIn{url}, url)
}

func (in *invocation) localDashboard() (string, error) {
	jobs, err := in.site.list(in.Context.Context, active)
	which := "no local job is running with --listen"
	if in.Args().Present() {
		jobs = make([]job.Status, 1)
		jobs[0], err = in.namedJob()
		which = "job " + jobs[0].ID + " is not running with --listen"
	}
	if err != nil {
		return "", err
	}
	var address string
	var serving []string
	for _, j := range jobs {
		if url, err := os.ReadFile(urlFile(in.home, j.ID)); err == nil && active(j) {
			address = string(url)
			serving = append(serving, fmt.Sprintf("%s (%s)", j.ID, j.Name))
		}
	}
	switch len(serving) {
	case 0:
		return "", fault.NotFound.Wrap(fmt.Errorf("%s, so there is no dashboard; start a job with \"weir run --listen 127.0.0.1:8081\", or name a node with -m ADDR", which))
	case 1:
		return address, nil
	}
	return "", usage("%d local jobs have a dashboard; give the id or name of one: %s", len(serving), strings.Join(serving, ", "))
}

// urlFile says where a local job's supervisor listens.
func urlFile(home jobstore.Home, id string) string {
	return filepath.Join(filepath.Dir(home.Socket(id)), "url")
}

// noteURL also takes away what an earlier supervisor of the job has noted.
func noteURL(home jobstore.Home, id string, listener *api.Listener) error {
	if listener != nil {
		return os.WriteFile(urlFile(home, id), []byte(listener.URL), 0o600)
	}
	if err := os.Remove(urlFile(home, id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
