if obj.kind == "ProviderConfig" or obj.kind == "ClusterProviderConfig" or obj.kind == "ProviderConfigUsage" then
  return {}
end

local paused = (obj.metadata.annotations or {})["crossplane.io/paused"] == "true"
local actions = {
  ["pause"] = { displayName = "Pause", iconClass = "fa fa-fw fa-pause", disabled = paused },
  ["resume"] = { displayName = "Resume", iconClass = "fa fa-fw fa-play", disabled = not paused },
  ["reconcile"] = { displayName = "Reconcile now", iconClass = "fa fa-fw fa-sync", disabled = paused },
  ["set-policy"] = { displayName = "Set the reconcile policy", iconClass = "fa fa-fw fa-shield-alt", params = { { name = "policy" } } },
}
if obj.kind == "Credential" then
  actions["rotate"] = { displayName = "Rotate the password", iconClass = "fa fa-fw fa-key", disabled = paused, params = { { name = "force" } } }
end
for _, c in ipairs((obj.status or {}).conditions or {}) do
  if c.type == "Synced" and c.reason == "SlotLost" then
    actions["recreate-slot"] = { displayName = "Recreate the lost slot", iconClass = "fa fa-fw fa-redo", disabled = paused }
  end
end
return actions
