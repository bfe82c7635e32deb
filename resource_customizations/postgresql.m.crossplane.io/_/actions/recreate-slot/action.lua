local os = require("os")
if obj.kind ~= "ReplicationSlot" and obj.kind ~= "PhysicalReplicationSlot" then
  error("only a slot can be recreated", 0)
end

obj.metadata.annotations = obj.metadata.annotations or {}
obj.metadata.annotations["postgresql.crossplane.io/recreate-slot"] = os.date("!%Y-%m-%dT%H:%M:%SZ")
return obj
