version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exptostd
    - fatcontext
    - funlen
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - modernize
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    funlen:
      lines: 100
      statements: 60
    gocognit:
      min-complexity: 35
    staticcheck:
      # t.Name.String() says more than t.String().
      checks: [all, -QF1008]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: file-length-limit
          arguments: [{ max: 450 }]
    depguard:
      rules:
        viper-only-in-config:
          files: ["!${base-path}/config/**"]
          deny:
            - { pkg: github.com/spf13/viper, desc: only config reads settings }
        no-database:
          files: ["${base-path}/keycache/**", "${base-path}/internal/history/**"]
          deny:
            - { pkg: github.com/jackc, desc: the cache and the history rules know no database }
            - { pkg: database/sql, desc: the cache and the history rules know no database }
        # Imports point down this list only. Each layer names what lies below it.
        cmd:
          files: ["${base-path}/cmd/**", "!$test"]
          list-mode: lax
          deny: &module [{ pkg: github.com/starload/starload/, desc: imports point down only }]
          allow:
            - &cli github.com/starload/starload/internal/cli
            - &configgen github.com/starload/starload/internal/configgen
            - &dimload github.com/starload/starload/dimload
            - &factload github.com/starload/starload/factload
            - &lookup github.com/starload/starload/internal/lookup
            - &runner github.com/starload/starload/internal/runner
            - &physical github.com/starload/starload/internal/physical
            - &dimcache github.com/starload/starload/internal/dimcache
            - &dimension github.com/starload/starload/internal/dimension
            - &metadata github.com/starload/starload/internal/metadata
            - &source github.com/starload/starload/internal/source
            - &pg github.com/starload/starload/internal/pg
            - &value github.com/starload/starload/internal/value
            - &history github.com/starload/starload/internal/history
            - &sketch github.com/starload/starload/internal/sketch
            - &keycache github.com/starload/starload/keycache
            - &run github.com/starload/starload/run
            - &config github.com/starload/starload/config
            - &identifier github.com/starload/starload/internal/identifier
            - &envvar github.com/starload/starload/internal/envvar
            - &rowlimit github.com/starload/starload/internal/rowlimit
            - &fault github.com/starload/starload/fault
            - &embedded github.com/starload/starload/internal/embedded
            - &memory github.com/starload/starload/internal/memory
        cli:
          files: ["${base-path}/internal/cli/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*configgen, *dimload, *factload, *lookup, *runner, *physical, *dimcache, *dimension, *sketch, *source, *pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault, *embedded, *memory]
        starload:
          files: ["${base-path}/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*dimload, *factload, *metadata, *run, *config, *fault]
        configgen:
          files: ["${base-path}/internal/configgen/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*dimload, *factload, *lookup, *runner, *physical, *dimcache, *dimension, *metadata, *sketch, *source, *pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault]
        bench:
          files: ["${base-path}/bench/**"]
          deny:
            - { pkg: *cli, desc: imports point down only }
            - { pkg: *configgen, desc: imports point down only }
        dimload-and-factload:
          files: ["${base-path}/dimload/**", "${base-path}/factload/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*lookup, *runner, *physical, *dimcache, *dimension, *metadata, *sketch, *source, *pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault]
        lookup:
          files: ["${base-path}/internal/lookup/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*runner, *dimcache, *dimension, *metadata, *sketch, *source, *pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault]
        runner:
          files: ["${base-path}/internal/runner/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*physical, *dimcache, *dimension, *metadata, *sketch, *source, *pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault]
        physical:
          files: ["${base-path}/internal/physical/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pg, *value, *config, *fault]
        dimcache:
          files: ["${base-path}/internal/dimcache/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*dimension, *metadata, *sketch, *source, *pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault, *memory]
        dimension:
          files: ["${base-path}/internal/dimension/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*metadata, *sketch, *source, *pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault, *memory]
        metadata:
          files: ["${base-path}/internal/metadata/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*sketch, *source, *pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault]
        source:
          files: ["${base-path}/internal/source/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pg, *value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault]
        pg:
          files: ["${base-path}/internal/pg/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*value, *history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault]
        value:
          files: ["${base-path}/internal/value/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*history, *keycache, *run, *config, *identifier, *envvar, *rowlimit, *fault]
        history-and-keycache:
          files: ["${base-path}/internal/history/**", "${base-path}/keycache/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*run, *config, *identifier, *envvar, *rowlimit, *fault]
        run:
          files: ["${base-path}/run/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*config, *identifier, *envvar, *rowlimit, *fault]
        config:
          files: ["${base-path}/config/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*identifier, *envvar, *rowlimit, *fault]
        fault:
          files: ["${base-path}/fault/**", "!$test"]
          list-mode: lax
          deny: *module
        embedded:
          files: ["${base-path}/internal/embedded/**", "!$test"]
          list-mode: lax
          deny: *module
        pgtest:
          files: ["${base-path}/internal/pgtest/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*embedded]
  exclusions:
    presets: [common-false-positives, std-error-handling]
    rules:
      # Tables of cases are long by nature.
      - path: _test\.go
        linters: [funlen]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/starload/starload]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
