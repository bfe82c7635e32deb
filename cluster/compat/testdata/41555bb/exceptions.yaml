# Changes that the checks report, but that harm no user of this release. Each
# key is a line of the report, and its value is the reason.
crds: {}
commands: {}
go: {}
