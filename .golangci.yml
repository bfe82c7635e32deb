version: "2"

run:
  timeout: 30m
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    # What each place must know nothing of. docs/architecture.md has the same table.
    depguard:
      rules:
        # config/ describes kinds, and holds no SQL.
        config:
          files: ["**/config/*.go", "!$test"]
          deny:
            - {pkg: github.com/jackc, desc: no SQL here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/postgres, desc: no SQL here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/drift, desc: no SQL here}
        # Only config.go names the packages of the kinds.
        config-binding:
          files: ["**/config/*.go", "!**/config/config.go", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal/object, desc: bind the kind in config.go}
        # Other programs import apis/.
        apis:
          files: ["**/apis/**"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal, desc: apis/ must stand alone}
        # All that reads and changes a server works without a cluster.
        no-kubernetes:
          files: ["**/internal/object/**", "**/internal/postgres/**", "**/internal/connector/converge/**", "**/internal/connector/ownership/**", "**/internal/tenancy/**", "**/internal/review/**", "**/internal/drift/*.go", "!$test"]
          deny:
            - {pkg: k8s.io, desc: no Kubernetes here}
            - {pkg: sigs.k8s.io, desc: no Kubernetes here}
            - {pkg: github.com/crossplane, desc: no Kubernetes here}
            - {pkg: github.com/xpg-project/provider-postgresql/apis, desc: no Kubernetes here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/kube, desc: no Kubernetes here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/controller, desc: no Kubernetes here}
        # internal/postgres serves every kind alike.
        postgres:
          files: ["**/internal/postgres/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/config, desc: no kinds here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/object, desc: no kinds here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/kind, desc: no kinds here}
        # These would serve a provider for anything else too.
        no-postgresql:
          files: ["**/internal/terraform/**", "**/internal/kube/**", "**/internal/concurrency/**", "!$test"]
          deny:
            - {pkg: github.com/jackc, desc: no PostgreSQL here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/postgres, desc: no PostgreSQL here}
            - {pkg: github.com/xpg-project/provider-postgresql/config, desc: no PostgreSQL here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/object, desc: no PostgreSQL here}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/kind, desc: no PostgreSQL here}
        # The connector knows no single kind.
        connector:
          files: ["**/internal/connector/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/config, desc: use object.Type}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/object/, desc: use object.Type}
        # Each mechanism stands alone, except that hooks may run Lua.
        policy:
          files: ["**/internal/policy/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal/tenancy, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/drift, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/lua, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/hook, desc: another mechanism}
        tenancy:
          files: ["**/internal/tenancy/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal/policy, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/drift, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/lua, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/hook, desc: another mechanism}
        drift:
          files: ["**/internal/drift/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal/policy, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/tenancy, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/lua, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/hook, desc: another mechanism}
        lua:
          files: ["**/internal/lua/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal/policy, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/tenancy, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/drift, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/hook, desc: another mechanism}
        hook:
          files: ["**/internal/hook/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal/policy, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/tenancy, desc: another mechanism}
            - {pkg: github.com/xpg-project/provider-postgresql/internal/drift, desc: another mechanism}
        # A command runs no controller.
        cli:
          files: ["**/internal/cli/**", "**/cmd/kubectl-xpg/**"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal/controller, desc: no controllers here}
        # Only the provider's wiring names the clouds' SDKs, so that kubectl-xpg does not link them.
        cloud:
          files: ["**/internal/**", "**/config/**", "**/cmd/**", "!**/internal/controller/provider/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/internal/cloud, desc: use login.Clouds}
        # What is under cluster/ never ships.
        shipped:
          files: ["**/internal/**", "**/config/**", "**/apis/**", "**/pkg/**", "!$test"]
          deny:
            - {pkg: github.com/xpg-project/provider-postgresql/cluster, desc: for tests and tools only}
    gocyclo:
      min-complexity: 20
    gosec:
      excludes:
        # Programs and paths come from the operator or the checkout, never from a resource.
        - G204
        - G304
        # Generated files and tools are meant to be readable by all.
        - G301
        - G302
        - G306
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      # Deprecated, but Crossplane's recorder, its cluster scope and references
      # within one Upjet package have no other way.
      - linters: [staticcheck]
        text: SA1019
        source: 'GetEventRecorderFor|LegacyManaged|ProviderConfigReferencer|f\.Ref\.Kind'
      # Tests make up their passwords.
      - linters: [gosec]
        path: _test\.go|^cluster/test/
        text: G101
      # Upjet's callback type has the context last.
      - linters: [revive]
        text: context-as-argument
        source: 'func\(err error, ctx context.Context\)'

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/xpg-project/provider-postgresql

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
