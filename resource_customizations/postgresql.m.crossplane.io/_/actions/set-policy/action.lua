local key, policy = "postgresql.crossplane.io/reconcile-policy", actionParams["policy"]
if policy == "keep-data" or policy == "manage" or policy == "skip" or policy == "detach-on-delete" then
  obj.metadata.annotations = obj.metadata.annotations or {}
  obj.metadata.annotations[key] = policy
elseif policy ~= "inherit" then
  error("policy must be keep-data, manage, skip, detach-on-delete or inherit", 0)
elseif obj.metadata.annotations ~= nil then
  obj.metadata.annotations[key] = nil
end
return obj
