package node

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-io/weir/internal/agent"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/lifecycle"
)

const folderCheckPause = 2 * time.Second

// watchDataFolder keeps work away from the node while its disk is full or read-only. It would otherwise
// get every job, since it runs none. Jobs that are failing here meanwhile go to another node, if one takes work.
func (n *Node) watchDataFolder() {
	for ok := true; ok; ok = sleep(n.staying, folderCheckPause) {
		trial := filepath.Join(n.home.Folder(""), ".trial")
		err := os.MkdirAll(n.home.Folder(""), 0o700)
		if err == nil {
			err = errors.Join(os.WriteFile(trial, []byte{0}, 0o600), os.Remove(trial))
		}
		view, _ := n.member.View()
		switch changed := n.member.SetUnfit(err != nil); {
		case changed && err == nil:
			n.config.Log("this node takes work again")
		case changed:
			n.config.Log("warning: this node takes no work until it can write its data folder: %v", err)
		case err != nil && len(agent.Loads(view)) > 0:
			for _, j := range n.jobs.Live() {
				if j.Status().Phase == job.Recovering {
					j.Move(lifecycle.SupervisorLeaving)
				}
			}
		}
	}
}
