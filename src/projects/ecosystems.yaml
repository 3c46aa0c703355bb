# How a folder's checks are found. `ecosystem.rs` describes each key.
#
# A condition is `FILE`, `FILE has TEXT`, `FILE defines TARGET` or `FILE sets KEY.KEY`. FILE may hold
# one `*` in its last part, and several files may be joined by commas.

- name: Cargo
  markers: [Cargo.toml]
  manifest: { file: Cargo.toml, name: package.name }
  members: [[Cargo.toml, workspace.members]]
  checks_its_members: true
  checks:
    types:
      - { run: cargo check, member: true }
      - { run: cargo check --workspace }
    test:
      - { run: cargo test, member: true }
      - { run: cargo test --workspace }

- name: Node
  markers: [package.json]
  manifest: { file: package.json, name: name }
  members: [[package.json, workspaces], [package.json, workspaces.packages], [pnpm-workspace.yaml, packages]]
  tools:
    - { run: pnpm, if: [pnpm-lock.yaml, 'package.json has "pnpm@'] }
    - { run: yarn, if: [yarn.lock, 'package.json has "yarn@'] }
    - { run: bun, if: ["bun.lock,bun.lockb", 'package.json has "bun@'] }
    - { run: npm }
  checks:
    lint:
      - { run: "{tool} run lint", if: [package.json sets scripts.lint] }
    types:
      - run: "{tool} run {}"
        each: [typecheck, type-check, check-types, "test:types"]
        if: ["package.json sets scripts.{}"]
    test:
      - { run: bun run test, tool: bun, if: [package.json sets scripts.test] }
      - { run: bun test, tool: bun, each: ["", src/, test/, tests/], if: ["{}*.test.ts,{}*.test.js"] }
      - { run: "{tool} test", if: [package.json sets scripts.test], unless: [package.json has no test specified] }
      - { run: "{tool} run test:unit", if: ["package.json sets scripts.test:unit"] }
    integration:
      - run: "{tool} run {}"
        each: ["test:integration", "test:e2e", e2e]
        if: ["package.json sets scripts.{}"]

- name: Python
  markers: [pyproject.toml, setup.py, setup.cfg, requirements.txt, manage.py, tox.ini, pytest.ini]
  needs_no_marker_at_the_root: true
  manifest: { file: pyproject.toml, name: project.name }
  members: [[pyproject.toml, tool.uv.workspace.members]]
  checks:
    lint:
      - { run: ruff check --no-fix ., if: ["pyproject.toml has [tool.ruff", "ruff.toml,.ruff.toml"] }
    types:
      - { run: mypy src, if: &mypy ["pyproject.toml has [tool.mypy", "setup.cfg,tox.ini has [mypy]", mypy.ini], and: [src] }
      - { run: mypy ., if: *mypy }
    test:
      - { run: bash scripts/test.sh, if: [scripts/test.sh has pytest], unless: [scripts/test.sh has docker] }
      - run: python3 manage.py test --noinput
        if: [manage.py]
        unless:
          - pyproject.toml,setup.cfg,tox.ini,pytest.ini has DJANGO_SETTINGS_MODULE
          - pyproject.toml,requirements*.txt,requirements/*.txt,Pipfile has pytest-django
          - conftest.py
      - run: python3 -m pytest
        if:
          - pyproject.toml,setup.cfg,tox.ini,requirements.txt,requirements-dev.txt has pytest
          - pytest.ini,conftest.py
      - { run: tox run -e py, if: ["tox.ini has [testenv]"], unless: [tox.ini has unittest] }
      - run: python3 -m pytest
        each: ["", tests/, test/]
        if: ["{}test*.py,{}*_test.py has import pytest", "{}test*.py,{}*_test.py has \ndef test"]
      - { run: python3 -m unittest discover, if: [test*.py has TestCase] }
      - { run: "python3 -m unittest discover -p '*_test.py'", if: ["*_test.py has TestCase"] }
      - { run: python3 -m unittest discover, each: [tests, test], if: ["{}/test*.py has TestCase"], and: ["{}/__init__.py"] }
      - { run: "python3 -m unittest discover -s {}", each: [tests, test], if: ["{}/test*.py has TestCase"] }
      - run: python3 -m unittest discover -p '*_test.py'
        each: [tests, test]
        if: ["{}/*_test.py has TestCase"]
        and: ["{}/__init__.py"]
      - { run: "python3 -m unittest discover -s {} -p '*_test.py'", each: [tests, test], if: ["{}/*_test.py has TestCase"] }

- name: Go
  markers: [go.mod]
  manifest: { file: go.mod, name: module }
  members: [[go.work, use]]
  members_import_in: .go
  checks:
    lint: [{ run: go vet ./... }]
    test: [{ run: go test ./... }]

- name: Deno
  markers: [deno.json, deno.jsonc]
  checks:
    test:
      - { run: deno task test, if: ['deno.json,deno.jsonc has "test": "'], unless: [package.json sets scripts.test] }
      - { run: deno test --allow-all, unless: [package.json sets scripts.test] }

- name: Maven
  markers: [pom.xml]
  tools: [{ run: ./mvnw, if: [mvnw] }, { run: mvn }]
  checks:
    test: [{ run: "{tool} --batch-mode test" }]

- name: Gradle
  markers: [build.gradle, build.gradle.kts, settings.gradle, settings.gradle.kts]
  tools: [{ run: ./gradlew, if: [gradlew] }, { run: gradle }]
  checks:
    test: [{ run: "{tool} test --continue", unless: [pom.xml] }]

- name: Bundler
  markers: [Gemfile, .rspec, Rakefile]
  tools: [{ run: "bundle exec ", if: [Gemfile] }]
  checks:
    lint: [{ run: bundle exec rubocop, if: [.rubocop.yml], and: [Gemfile] }]
    test:
      - { run: "{tool}rspec", if: [.rspec] }
      - run: "{tool}rspec"
        if: [spec/spec_helper.rb, "Gemfile,*.gemspec has rspec"]
        and: [spec]
        unless: [spec/spec_helper.rb has minitest/autorun]
      - { run: bin/rails test, if: [bin/rails], and: [test] }
      - { run: "{tool}rake test", if: [test/*.rb], and: [Rakefile] }
      - run: "{tool}rake test"
        each: [".new do", ".new {", ".new(:test)", .create]
        if: ["Rakefile has TestTask{}"]

- name: Composer
  markers: [composer.json]
  checks:
    test:
      - { run: composer run-script test, if: [composer.json sets scripts.test] }
      - { run: vendor/bin/pest, if: [tests/Pest.php] }
      - { run: vendor/bin/phpunit, if: [phpunit.*] }

- name: .NET
  markers: ["*.sln", "*.slnx", "*.csproj", "*.fsproj"]
  checks:
    test:
      - { run: dotnet test, if: ["*.sln,*.slnx", "*.csproj,*.fsproj has Test.Sdk"] }

- name: Make
  markers: [Makefile]
  only_fills_gaps: true
  checks:
    lint: [{ run: make lint, if: [Makefile defines lint] }]
    types: [{ run: make typecheck, if: [Makefile defines typecheck] }]
    test: [{ run: "make {}", each: [test, check], if: ["Makefile defines {}"] }]
    integration: [{ run: "make {}", each: [integration, test-integration, e2e], if: ["Makefile defines {}"] }]

- name: just
  markers: [justfile, Justfile, .justfile]
  only_fills_gaps: true
  checks:
    lint: [{ run: just lint, if: ["justfile,Justfile,.justfile defines lint"] }]
    types: [{ run: just typecheck, if: ["justfile,Justfile,.justfile defines typecheck"] }]
    test: [{ run: just test, if: ["justfile,Justfile,.justfile defines test"] }]
    integration:
      - { run: "just {}", each: [integration, test-integration, e2e], if: ["justfile,Justfile,.justfile defines {}"] }
