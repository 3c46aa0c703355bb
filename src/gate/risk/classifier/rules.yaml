# The built-in rules for a file's tier, which docs/tiers.md puts in order. In a list, the first wins.
#
# A rule selects a file by any of these, and selects every file if it has none of them:
#   names, folders   whole names, in lower case; one `*` stands for any text
#   extensions       what follows the name's last dot
#   words            single words of the path
# It is then narrowed by all of these:
#   only             the extensions that it applies to; `-` is no extension
#   except           parts between the name's dots that rule it out, as `conf` does in `nginx.conf.j2`
#   with, unless     literal text that the contents must or must not have
#
# A phrase matches whole words in any case, and its plural in `s`. `_` is an optional separator, so
# `api_key` matches `APIKeys`, `api-key` and `Api::key`, and `auth` does not match `author`.

# L4, whatever the policy says.
pinned:
  - tier: L4
    reason: CI configuration
    folders: >
      .github/workflows .github/actions .github/scripts .gitea/workflows .gitea/actions .forgejo/workflows
      .forgejo/actions .gitlab/ci .gitlab-ci .gitlab-ci.d .circleci .buildkite .teamcity .tekton .semaphore
      .woodpecker .drone .azure-pipelines .azuredevops .pipelines .builds .jenkins .harness .cirrus .travis
      .evergreen .prow .zuul.d zuul.d bamboo-specs .ci .workflow
    names: >
      *.gitlab-ci.yml *.gitlab-ci.yaml jenkinsfile jenkinsfile.* *.jenkinsfile .travis.yml .travis.yaml
      azure-pipelines*.yml azure-pipelines*.yaml .azure-pipelines.yml .vsts-ci.yml bitbucket-pipelines.yml
      appveyor.yml .appveyor.yml .drone.yml .drone.yaml .drone.star .drone.jsonnet .woodpecker.yml
      .woodpecker.yaml .cirrus.yml .cirrus.star cloudbuild*.yml cloudbuild*.yaml cloudbuild.json
      buildspec*.yml buildspec*.yaml buildkite.yml buildkite.yaml codefresh.yml codemagic.yaml bitrise.yml
      circle.yml wercker.yml .build.yml .zuul.yaml zuul.yaml .prow.yaml .taskcluster.yml .space.kts
      screwdriver.yaml codeship-steps.yml codeship-services.yml *.gocd.yaml .cnb.yml action.yml action.yaml
  - tier: L4
    reason: decides who reviews or what merges
    names: codeowners .mergify.yml mergify.yml bors.toml .kodiak.toml

# The path alone settles these, even if it has a sensitive word.
settled:
  - tier: L4
    reason: keys or secrets
    extensions: pem key p8 p12 pfx jks keystore snk ppk gpg kdbx keytab crt cer enc
    names: >
      .env .env.local .env.prod .env.production .env.staging .env.development .env*.local .netrc .pgpass
      .htpasswd htpasswd .pypirc .sops.yaml id_rsa id_dsa id_ecdsa id_ed25519 authorized_keys known_hosts
      allowed_signers sudoers sshd_config secret*.txt credentials.txt
  - tier: L4
    reason: git hooks, which the gate runs from
    folders: .husky .githooks .lefthook
    names: lefthook.yml lefthook.yaml lefthook.toml .lefthook.yml .pre-commit-config.yaml
  - tier: L4
    reason: settings that make another tool run commands
    folders: >
      .devcontainer .claude/hooks .cursor/hooks .gemini/hooks .codex/hooks .github/hooks .kiro/hooks .clinerules/hooks
      .claude-plugin .opencode/plugin .opencode/plugins .idea/runconfigurations .run
    names: >
      .mcp.json mcp.json mcp_config.json opencode.json opencode.jsonc .aider.conf.yml .devcontainer.json .envrc
      .gitpod.yml .replit *.code-workspace .dir-locals.el .exrc .nvimrc .nvim.lua watchertasks.xml
  - tier: L4
    reason: settings that make another tool run commands
    folders: .claude .cursor .gemini .codex .windsurf .continue .kiro .opencode .vscode .zed
    only: json jsonc toml yml yaml sh py js ts
    except: extensions launch
  - tier: L4
    reason: the exceptions of a security scanner
    names: >
      .gitleaksignore .gitleaks.toml .secrets.baseline .trivyignore .trivyignore.yaml .grype.yaml .snyk
      .semgrepignore .bandit brakeman.ignore .bundler-audit.yml osv-scanner.toml
  - tier: L4
    reason: a web server's settings, which decide what can be reached
    names: >
      nginx.conf nginx.conf.* *.nginx *.nginx.conf caddyfile caddyfile.* haproxy.cfg httpd.conf apache2.conf
      traefik.yml traefik.yaml traefik.toml
    except: md
  - tier: L4
    reason: a web server's settings, which decide what can be reached
    folders: nginx apache2 httpd sites-available sites-enabled
    only: conf template -
    except: dockerfile makefile readme license
  - tier: L3
    reason: dependencies
    extensions: lock lockb lockfile gemspec podspec csproj fsproj vbproj nuspec cabal opam rockspec sbt
    names: >
      cargo.toml package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml
      deno.json bower.json libman.json pyproject.toml setup.py setup.cfg pipfile requirements*.txt
      requirements*.in *requirements.txt constraints*.txt environment.yml environment.yaml go.mod go.sum
      go.work go.work.sum modules.txt gemfile gems.rb composer.json pom.xml build.gradle build.gradle.kts
      settings.gradle settings.gradle.kts *.versions.toml gradle-wrapper.properties ivy.xml packages.config
      packages.lock.json directory.packages.props directory.build.props nuget.config global.json
      paket.dependencies mix.exs rebar.config package.swift package.resolved podfile cartfile pubspec.yaml
      project.clj deps.edn stack.yaml cpanfile conanfile.txt conanfile.py vcpkg.json cmakelists.txt
      module.bazel flake.nix build.zig.zon chart.yaml runtime.txt .gitmodules dependabot.yml renovate.json
  - {tier: L2, reason: a list of ignored files, names: .gitignore .dockerignore .gitkeep .keep}
  - {tier: L3, reason: dependencies, folders: requirements, only: txt in}
  - tier: L3
    reason: a whole schema
    names: >
      schema.rb structure.sql schema.sql schema.prisma *modelsnapshot.cs openapi*.json openapi*.yaml
      openapi*.yml swagger.json swagger.yaml swagger.yml
  - tier: L2
    reason: instructions that a program follows
    names: agents.md claude.md gemini.md skill.md copilot-instructions.md *.prompt.md *.instructions.md
    folders: prompts .claude .cursor .windsurf .clinerules
    only: md mdc txt
  - tier: L2
    reason: test data
    folders: fixtures __fixtures__ testdata snapshots
    only: md markdown rst txt
  - {tier: L0, reason: documentation, extensions: md markdown mdown rst adoc asciidoc rdoc textile pod}
  - tier: L0
    reason: documentation
    folders: doc docs documentation manual guides blog content changelog changelog.d licenses
    only: mdx pdf
  - {tier: L0, reason: documentation, folders: doc docs documentation changelog.d licenses, only: txt}
  - tier: L0
    reason: documentation
    names: &notices >
      readme* license* licence* *license.txt unlicense copying* copyright* notice* authors* contributors*
      contributing* maintainers* changelog* changes changes.txt history history.txt news news.txt thanks
      credits credits.txt patents release*notes.txt mit-license
    only: txt
  - tier: L0
    reason: documentation
    folders: issue_template
    names: citation.cff funding.yml
    only: yml yaml cff
  - {tier: L1, reason: a style sheet, extensions: css scss sass less styl pcss}
  - tier: L1
    reason: an image, a font or a sound
    extensions: png jpg jpeg gif webp avif ico icns bmp tiff psd woff woff2 ttf otf eot mp3 mp4 ogg wav webm
  - tier: L1
    reason: a translation
    extensions: po pot mo xlf xliff arb strings stringsdict xcstrings resx resw
  - tier: L1
    reason: a translation
    folders: locale locales lang langs i18n l10n translation translations localization
    names: strings.xml messages*.properties *_en.properties *_en_us.properties
    only: json yml yaml toml properties ini xml ftl txt csv

# A file is L4 if its path has a `certain` phrase, or its code has one of the `marks`, or its code has
# enough `terms`. How many is enough depends on whether its path has a `likely` or a `possible` phrase;
# `percent` is the share of its lines with a term. A `likely` phrase is also confirmed by one of its
# `senses` in the code. Comment lines and the tests below are not read.
enough:
  likely: {terms: 1, percent: 1}
  possible: {terms: 3, percent: 5}
  otherwise: {terms: 5, percent: 10}
  definition: {terms: 4, percent: 10}
  in_sensitive_file: {terms: 2, percent: 10}

topics:
  - name: auth or secrets
    certain: >
      auth authn authz authc authenticate authenticated authentication authenticator authenticatable
      authenticating unauthenticated reauthenticate authorize authorized authorization authorizer authorizable
      authorise authorisation oauth omniauth oidc open_id saml sso ldap kerberos scim webauthn passkey fido
      mfa 2fa tfa otp totp hotp two_factor multi_factor login log_out logon sign_in sign_out password passwd
      passwordless passphrase passcode credential permission rbac abac acl access_control jwt jwk jwe jti csrf
      xsrf antiforgery secret api_key access_key private_key signing_key ssh_key deploy_key key_vault keychain
      keyring access_token refresh_token api_token bearer security encrypt encrypted encryption encryptor
      encrypter decrypt decryption crypto cryptography cipher bcrypt scrypt argon2 hmac impersonate
      impersonation impersonator captcha recaptcha devise doorkeeper pundit cancan cancancan sanctum shiro
      keycloak okta cognito casbin magic_link remember_me recovery_code backup_code user_role user_session
      session_store sudo rack_attack lockout account_lock email_verification verify_email email_confirmation
      confirm_email user_token reset_token verification_token session_token token_scope token_claim
      token_guard session_middleware htaccess cors ssrf xss html_sanitizer
    likely: >
      session token role policy policies ability abilities voter guard gate access grant privilege claim
      identity principal realm sign_up registration certificate cert tls ssl keystore vault signer signing
      hashing hasher cookie csp firewall iam passport guardian warden ownership restriction trust trusted
      unverified
    possible: >
      user subuser account admin member membership owner customer tenant profile register invite invitation
      middleware filter interceptor plug decorator mixin concern key signature verify verifier verification
      scope
    senses:
      session: user_id current_user expire expiry expired flush_all start_session session_guard
      token: expire expiry expired expiration user_id current_user secure_random random_bytes urandom claim
      role: user admin administrator
      policy: user admin
      ability: user
      abilities: user
      voter: user
      access: user admin deny denied remote_ip remote_addr
      guard: user can_activate
      ownership: user
      restriction: user
      claim: user token
      identity: user claim
      sign_up: user email
      registration: email
      cert: pem tls ssl
      certificate: pem tls ssl
      vault: token key
    marks: >
      bcrypt scrypt argon2 pbkdf2 hash_password password_hasher password_verify verify_password check_password
      compare_password validate_password valid_password set_unusable_password make_password
      reset_password_async change_password_async password_encoder has_secure_password password_sign_in
      sign_in_async sign_out_async auth_attempt hash_make hash_check hasher_make database_authenticatable
      authenticate_with_http authenticate_or_request_with_http reset_session www_authenticate
      constant_time_compare constant_time_eq compare_digest secure_compare timing_safe_equal hash_equals
      fixed_time_equals jsonwebtoken jwt_decode jwt_encode jwt_sign jwt_verify jwt_parse jwts_builder
      jwts_parser jwt_security_token add_jwt_bearer add_authentication add_authorization add_identity
      cookie_authentication_defaults authorization_handler authentication_handler security_filter_chain
      enable_web_security user_details_service can_can_ability vote_on_attribute gate_define create_cipheriv
      create_decipheriv cipher_get_instance openssl_encrypt openssl_decrypt open_ssl_cipher aes_gcm aes256_gcm
      new_gcm aes_create fernet message_encryptor message_verifier create_hmac hash_hmac hmac_new hmac_sha256
      open_ssl_hmac signed_jar private_cookie_jar load_x509_key_pair
    terms: >
      auth authenticate authenticated authentication authenticator authorize authorized authorization
      unauthorized unauthenticated forbidden access_denied permission_denied password passwd passphrase
      credential permission privilege login logout logged_in sign_in sign_out signed_in oauth oidc open_id
      saml ldap sso jwt jwk jti bearer csrf totp otp mfa two_factor webauthn api_key api_token access_token
      refresh_token auth_token session_token id_token token_hash hashed_token token_scope secret private_key
      public_key signing_key encrypt encrypted decrypt hmac salt nonce revoke revoked revocation is_admin
      is_staff is_superuser is_administrator has_role user_role role_id role_name admin_role has_access
      can_access identity_user identity_role user_manager sign_in_manager claims_principal claim_type
      http_only same_site x509 autocert certificate web_session user_session session_cookie session_store
      impersonate security issuer audience cookie allow_origin allowed_origin can_can pundit
      application_policy
  - name: payments
    certain: >
      payment billing payout refund chargeback paypal braintree adyen razorpay klarna mollie alipay wxpay
      wechat_pay apple_pay google_pay paystack worldpay authorize_net chargebee recurly lemon_squeezy
      credit_card debit_card bank_card gift_card store_credit luhn iban sepa direct_debit dunning proration
      paywall in_app_purchase invoice invoicing
    likely: >
      pay checkout stripe paddle charge wallet bill credit debit reimbursement payable cashier purchase
      settlement donation subscription bank money ledger
    possible: order price pricing plan transaction gateway card fee coupon webhook balance transfer tax
    senses:
      checkout: cart basket shipping price
      stripe: customer price webhook
      paddle: customer price webhook
      subscription: price stripe paddle trial
      wallet: balance
    marks: >
      payment_intent setup_intent stripe_client stripe_api_key stripe_secret stripe_webhook stripe_charge
      stripe_checkout stripe_signature stripe_customer_create stripe_subscription_create braintree_gateway
      active_merchant omnipay alipay_client capture_payment process_payment create_payment refund_payment
      charge_card sk_payment_queue billing_client luhn cvv
    terms: >
      payment payment_method payment_source pay_type billing billed invoice refund refunded payout paid unpaid
      chargeback credit_card card_number bank_card paypal braintree alipay stripe_customer stripe_id
      checkout_session price_id amount currency order_total prorate trial_end store_credit

# L4 when a change removes or alters a line with a `check`, or adds a line with an `exemption`.
guards:
  checks: >
    authorize authorize_resource authenticate authenticate_user pre_authorize roles_allowed secured
    login_required permission_required permission_classes staff_member_required user_passes_test require_auth
    requires_auth require_authorization require_login require_logged_in require_user require_admin
    require_role require_permission requires_permission ensure_authenticated auth_middleware middleware_auth
    auth_guard auth_check use_guards is_authenticated is_admin is_staff is_superuser is_granted is_in_role
    has_role has_any_role has_authority has_perm has_permission check_permission check_access user_can
    gate_allows gate_denies policy_scope deny_access_unless_granted protect_from_forgery csrf_protect
    csrf_token validate_anti_forgery_token verify_signature verify_token get_server_session unauthorized
    forbidden permission_denied access_denied not_authorized unauthenticated status_code_401 status_code_403
    http_401 http_403 abort_401 abort_403 can_view can_read can_edit can_update can_write can_delete can_create
    can_manage can_access is_owner is_mod is_moderator is_banned has_access require_access
    require_owner require_moderator check_auth check_role check_owner check_ownership check_ban verify_access
    verify_owner ensure_admin ensure_access ensure_permission assert_permission write_access read_access
  exemptions: >
    allow_anonymous permit_all allow_any csrf_exempt login_not_required skip_authorization skip_auth
    skip_forgery_protection allow_unauthenticated_access without_middleware skip_before_action_authenticate
    skip_before_action_authorize skip_before_action_require skip_before_action_verify ignore_antiforgery_token
    insecure_skip_verify danger_accept_invalid_certs reject_unauthorized verify_none verify_false
  defences: >
    csrf xsrf cors allow_origin allowed_origin content_security_policy x_frame_options frame_ancestors hsts
    strict_transport_security same_site http_only cookie_secure secure_cookie session_cookie force_ssl
    ssl_redirect verify_ssl ssl_verify tls_verify use_tls use_ssl throttle ssrf is_private_ip private_ip
    private_network loopback link_local trusted_proxy trusted_proxies trusted_network allowed_host sanitize_html
    html_sanitizer dom_purify escape_html html_escape html_safe mark_safe dangerously_set_inner_html xss
    shlex_quote escapeshellarg shellescape path_traversal open_redirect safe_redirect htmlspecialchars
    unserialize pickle_load marshal_load object_input_stream session_timeout session_lifetime session_max_age
    session_duration session_expiry safelist allowed_tag allowed_attribute
  secrets: >
    password passwd passphrase secret api_key private_key access_token refresh_token auth_token session_token
    reset_token bearer jwt hmac salt
  owners: owner owner_id user_id current_user request_user tenant_id account_id creator_id author_id
  conditions: where filter find_by filter_by get_object_or_404 unless

# In a language with a grammar, these single words give meaning to the parts of a condition or a call.
# Who is asking is one of the `askers`, or one of the `people` or `groups` after one of the `holders`.
access:
  askers: principal viewer requester
  holders: request req current ctx context locals session auth authenticated
  people: user owner author creator member uid
  groups: tenant account project team org organization organisation workspace company profile customer
  ranks: admin administrator moderator staff superuser banned suspended
  # A field that says who may see a record.
  audiences: privacy visibility private public
  # The first word of a function that answers yes or no, or insists on a yes.
  predicates: can cannot may is has allow allows allowed ensure require verify equals includes contains
  exits: return raise throw abort redirect halt head panic
  queries: where filter exclude find get query scope
  # Whole names of the lookups that fail when they find nothing.
  strict_queries: get find find_by! get_object_or_404 get_or_404 *orfail *orthrow

# L4 when a change adds `raw` output, or takes `escaped` away. These are regular expressions.
escaping:
  - only: html htm xhtml xml j2 jinja jinja2 njk twig liquid tmpl gohtml hbs handlebars mustache
    raw: >
      \|\s*(safe|safeseq|raw|safeHTML|safeJS|noescape)\b | autoescape\s+(off|false) | \{\{\{ | \{\{& |
      th:utext | v-html | x-html | \[innerHTML\] | ng-bind-html
    escaped: \|\s*(e|escape|escapejs|force_escape|forceescape)\b
  - {only: erb haml slim rb eex heex, raw: '<%== | (<%=|\#\{|^\s*=|\{)\s*raw\b | \.html_safe\b | \bsanitize:\s*false'}
  - {only: erb haml slim rb, raw: '\bescape(_html)?:\s*false', escaped: '(<%=|\#\{)\s*h[\s(] | \bsanitize[\s(]'}
  - {only: haml pug jade, raw: '^\s*[\w.%\#-]*!=\s | !\{'}
  - {only: slim, raw: '^\s*[\w.\#-]*\s?==\s'}
  - {only: ejs, raw: '<%-\s*[^i\s] | <%-\s*i[^n]'}
  - {only: php phtml, raw: '\{!!'}
  - {only: cshtml razor, raw: 'Html\.Raw | \(MarkupString\)'}
  - {only: jsp ftl ftlh, raw: 'escapeXml="false" | \?no_esc | <\#noautoesc'}
  - only: js jsx ts tsx mjs vue svelte astro
    raw: v-html | \{@html | set:html | dangerouslySetInnerHTML | bypassSecurityTrust | autoescape:\s*false
  - {only: py, raw: '\bMarkup\( | \bmark_safe\( | autoescape\s*=\s*False'}
  - {only: go, raw: '\btemplate\.(HTML|JS|URL)\('}

# Tests sign in and pay all the time, so only a `certain` phrase in the path raises them.
tests:
  - tier: L2
    reason: a test
    folders: >
      test tests __tests__ __mocks__ spec e2e cypress testdata fixtures benches androidtest *.test *.tests
      *-tests *_tests *unittests *integrationtests *functionaltests
    names: >
      test_*.py *_test.py conftest.py tests.py tests.rs *_test.go *_test.rb *_spec.rb *_test.exs *_test.dart
      *_test.cc *.test.js *.test.jsx *.test.ts *.test.tsx *.spec.js *.spec.jsx *.spec.ts *.spec.tsx

secrets:
  - tier: L4
    reason: a secret
    with: ["PRIVATE KEY-----", "sk_live_", "whsec_", "github_pat_", "xoxb-", "_authToken=", "$ANSIBLE_VAULT;",
           "\nkind: Secret", "\nkind: Role", "\nkind: ClusterRole", "resource \"aws_iam_"]

# Kinds of file that can hold behaviour, and are low only while neither side does. A sensitive word in
# the path does not raise these: the text of a password email is copy, and a login form is not.
copy:
  - {tier: L0, reason: documentation, names: *notices, only: "-", unless: ["#!/"]}
  - {tier: L0, reason: a manual page, extensions: 1 2 3 4 5 6 7 8 man, with: [".TH ", ".Dd "]}
  - {tier: L1, reason: an image, extensions: svg, unless: ["<script", "onload=", "onclick=", "javascript:"]}
  - tier: L1
    reason: a template with no form or script
    extensions: >
      html htm xhtml erb haml slim twig liquid hbs handlebars mustache ejs pug njk j2 jinja jinja2 tmpl gohtml
      ftl ftlh vm jsp cshtml razor heex eex mjml phtml
    names: "*.blade.php"
    except: yml yaml json conf cnf cfg ini toml env sh sql js ts py rb go ex exs service dockerfile
    unless: &active [
      "<script", "<form", "%form", "form_with", "form_for", "form_tag", "form_start", "BeginForm", "<.form",
      "<EditForm", "<SCRIPT", "<FORM", "type=\"password", "onclick=", "onload=", "onerror=", "javascript:",
      "<?php", "@php", "@code", "@functions", "#!/"]
  - tier: L1
    reason: the text of a message
    folders: templates emails mail mailers
    only: txt
    unless: *active
  - tier: L1
    reason: a translation with no logic
    folders: locale locales lang langs language languages i18n l10n translation translations
    only: php js ts go rb py dart lua
    unless: ["\nimport ", "\nfrom ", "\nuse ", "require(", "\tif ", "  if ", "\nif ", "\tswitch ", "switch (",
             "function(", "function (", "\nfunction ", "export function", ") =>", "def ", "\nclass ", "eval(",
             "exec(", "system(", "$_"]

# Like `copy`, except that a sensitive path comes first.
components:
  - tier: L1
    reason: a component with no state or handlers
    extensions: jsx tsx vue svelte astro mdx
    unless: [
      "useState", "useEffect", "useReducer", "useContext", "useQuery", "useMutation", "useSWR", "useForm",
      "useRouter", "useNavigate", "useSelector", "useCallback", "useMemo", "setState", "createContext",
      "fetch(", "axios", "await ", "async ", "if (", "for (", "switch (", "<form", "onClick", "onChange",
      "onSubmit", "onclick", "InnerHTML", "@click", "@submit", "on:click", "v-model", "v-html", "innerHTML",
      "{@html", "$state", "$effect", "computed", "methods:", "<Route", "eval(", "localStorage", "use server"]

# Whatever is left is L2.
contracts:
  - tier: L3
    reason: a migration
    folders: migrate alembic flyway liquibase changesets
    words: migration migrations
  - tier: L3
    reason: a schema
    extensions: sql ddl proto graphql graphqls gql thrift avsc prisma xsd wsdl edmx jbuilder
    names: "*.hbm.xml *.orm.xml *.orm.yml"
    words: schema schemas openapi swagger
  - tier: L3
    reason: the build environment
    names: >
      dockerfile dockerfile.* *.dockerfile containerfile docker-compose*.yml docker-compose*.yaml compose.yaml
    extensions: tf bicep
  - tier: L3
    reason: an API
    folders: >
      api apis *.api *-api *_api publicapi endpoints graphql routes routers rest jaxrs rpc grpc serializers
    names: >
      routes.rb router.ex urls.py routes.py api.py serializers.py routes.go router.go routes.ts routes.js
      route.ts route.js *.controller.ts *.resolver.ts *_controller.rb *_controller.ex *controller.php
    words: api endpoint dto dtos
    only: &code rs go py rb php cs fs java kt scala ex exs js mjs ts swift yml yaml json
  - tier: L3
    reason: an API
    with: ["@RestController", "@RequestMapping", "@GetMapping", "@PostMapping", "@Path(\"", "javax.ws.rs",
           "jakarta.ws.rs", "[ApiController", "[HttpGet", "[HttpPost", ".MapGet(", ".MapPost(", "#[Route(",
           "@app.route(", "@app.get(", "@app.post(", "APIRouter(", "express.Router(", "rest_framework",
           "#[utoipa::path", "#[get(\"", "#[post(\"", "use axum::", "Grape::API"]
    only: *code
  - tier: L3
    reason: a data model
    names: models.py *_models.py *.entity.ts *.model.ts *dbcontext.cs
    folders: entity entities app/models
    only: *code
  - tier: L3
    reason: a data model
    with: [
      "models.Model", "db.Model", "__tablename__", "< ApplicationRecord", "< ActiveRecord::Base",
      "extends Model", "[ORM\\Entity", "@ORM\\Entity", "\n@Entity", "@Table(", "@MappedSuperclass", "DbSet<",
      "[Table(", "IEntityTypeConfiguration", "ModelBuilder ", "use Ecto.Schema", "\n  schema \"",
      "embedded_schema", "gorm:\"", "`db:\"", "mongoose.Schema", "pgTable(", "CREATE TABLE ", "ALTER TABLE "]
    only: *code
  # In machine learning and in user interfaces a `models` folder holds logic, so it must declare fields.
  - tier: L3
    reason: a data model
    folders: model models *.model *.models *-model
    with: [
      "`json:\"", "{ get; set; }", "implements Serializable", "public enum ", "data class ", "diesel",
      "sqlx", "BaseModel", "Eloquent\\Model", "sequelize", "mongoose"]
    only: *code

# A request is L4 or L3 if it has one of the tier's phrases once the `harmless` ones are taken out.
# Chinese has no spaces, so its phrases match anywhere.
requests:
  harmless: >
    permission_denied file_permission folder_permission directory_permission permission_bit execute_permission
    login_shell secret_santa dependency_injection
    文件权限 目录权限 执行权限 密码子 依赖注入 迁移学习
  L4: >
    auth authn authz authenticate authenticated authenticating authentication unauthenticated authorize
    authorized authorization authorise authorisation unauthorized oauth oidc openid saml sso ldap webauthn
    passkey mfa 2fa totp two_factor single_sign_on login logout signin signout sign_in_with sign_in_page
    sign_in_flow sign_in_form log_in_with can_log_in cannot_log_in can_t_log_in user_log_in users_log_in
    users_sign_in can_sign_in cannot_sign_in can_t_sign_in password passphrase credential permission rbac acl
    access_control user_role admin_role role_based admin_only only_admin jwt csrf api_key secret private_key
    signing_key access_token refresh_token api_token bearer_token session_token reset_token session_cookie
    session_fixation session_expiry session_timeout encrypt encrypted encryption decrypt decryption bcrypt
    argon2 hmac impersonate impersonation payment billing refund refunded payout chargeback invoice
    credit_card card_number paypal braintree alipay stripe_webhook stripe_api stripe_checkout stripe_customer
    stripe_subscription stripe_integration checkout_flow checkout_page checkout_session charge_the_card
    charge_the_customer charge_customer double_charge charged_twice
    登录 登陆 登出 登入 登錄 密码 密碼 口令 鉴权 认证 認證 授权 授權 权限 權限 身份验证 验证码 访问控制 越权
    密钥 秘钥 私钥 金鑰 访问令牌 刷新令牌 加密 解密 支付 付款 退款 扣款 扣费 收款 计费 账单 发票 结账 充值 提现
    信用卡 银行卡
  L3: >
    api endpoint graphql grpc protobuf openapi schema migration data_model database_table database_column
    database_index foreign_key primary_key dependency dependencies lockfile lock_file
    接口 端点 数据库 資料庫 数据表 表结构 数据模型 数据迁移 迁移脚本 依赖项 依赖包 依赖库 依赖版本 升级依赖
    更新依赖 添加依赖
