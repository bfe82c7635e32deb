-- Makes each new Database outlast its resource, unless it has a policy of its own.
if contexts == nil then
  return {
    configVersion = "v1",
    kubernetesMutating = { {
      name = "policy.hooks.example.com",
      namespace = { labelSelector = { matchLabels = { ["example.com/stage"] = "production" } } },
      rules = { {
        apiGroups = { "postgresql.m.crossplane.io" }, apiVersions = { "*" },
        resources = { "databases" }, operations = { "CREATE" },
      } },
    } },
  }
end

local key = "postgresql.crossplane.io/reconcile-policy"
local annotations = contexts[1].review.request.object.metadata.annotations or {}
annotations[key] = annotations[key] or "keep-data"
return { admission = { allowed = true, patch = { { op = "add", path = "/metadata/annotations", value = annotations } } } }
