name: glassbox
version: 0.2.0
description: Records what Hermes does, confines its commands, and lets you undo its changes.
provides_tools:
  - glassbox_report
  - glassbox_policy
  - glassbox_verify
provides_hooks:
  - on_session_start
  - pre_llm_call
  - pre_tool_call
  - post_tool_call
  - transform_tool_result
  - on_session_end
  - on_session_finalize
# A switch has no default here: while it is unset, Glassbox's own settings decide.
config_schema:
  binary:
    type: str
    label: Glassbox binary
    description: Its path, if it is not on PATH.
  network:
    type: bool
    label: Open the network
    description: Let commands reach every host.
  allow_hosts:
    type: list
    default: []
    label: Allowed hosts
    description: Hosts to reach, as HOST or HOST:PORT.
  ports:
    type: list
    default: []
    label: Published ports
    description: Ports to publish on the host's loopback, as PORT or HOST_PORT:PORT.
  presets:
    type: list
    default: []
    label: Presets
    description: Bundles of grants, such as npm, pip, cargo or github.
  allow_home:
    type: bool
    label: Read the home folder
    description: Credentials stay hidden.
  workspace_writable:
    type: bool
    label: Write in the workspace
    description: On unless it is switched off.
  read_paths:
    type: list
    default: []
    label: Readable paths
    description: More paths to read.
  write_paths:
    type: list
    default: []
    label: Writable paths
    description: More paths to write.
  deny_paths:
    type: list
    default: []
    label: Closed paths
    description: Paths or globs to close, also inside the workspace.
  pass_env:
    type: list
    default: []
    label: Passed variables
    description: More environment variables to pass. A name may end in *.
  audit:
    type: bool
    label: Record refusals
    description: Also programs and connections. On unless it is switched off.
  check_fetches:
    type: bool
    label: Check web fetches
    description: Hold web_extract to the allowed hosts too.
