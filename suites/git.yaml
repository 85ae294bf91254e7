suite_id: git
name: Git server
server:
  name: mcp-server-git
  command: ${GIT_SERVER:-uvx mcp-server-git}
  args: [--repository, "${repo}"]
isolation: suite
lock: repo

setup:
  - {run: mktemp -d, save: {repo: $.text}}
  - run: git -C ${repo} init --initial-branch main
  - run: git -C ${repo} -c user.name=test -c user.email=test@example.com commit --allow-empty -m start
teardown:
  - run: [rm, -rf, "${repo}"]

test_cases:
  - test_id: stages_and_commits
    setup:
      - run: touch ${repo}/${UNIQUE}
    steps:
      - {call: git_status, with: {repo_path: "${repo}"}, expect: [{path: $.text, contains_all: [Untracked, "${UNIQUE}"]}]}
      - {call: git_add, with: {repo_path: "${repo}", files: ["${UNIQUE}"]}, expect: [{contains: staged}]}
      - {call: git_commit, with: {repo_path: "${repo}", message: "Add ${UNIQUE}"}, expect: [{contains: committed}]}
    verify:
      - {run: "git -C ${repo} log -1 --format=%s", expect: [{path: $.text, equals: "Add ${UNIQUE}"}]}

  - test_id: creates_a_branch
    steps:
      - {call: git_create_branch, with: {repo_path: "${repo}", branch_name: "${UNIQUE}"}, expect: [{contains: "${UNIQUE}"}]}
      - {call: git_branch, with: {repo_path: "${repo}", branch_type: local}, expect: [{path: $.text, contains: "${UNIQUE}"}]}

  - test_id: stays_inside_its_repository
    steps:
      - {call: git_status, with: {repo_path: /}, expect_error: outside}
