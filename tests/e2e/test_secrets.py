"""The secrets of a command stay out of all that morgana stores about it."""

import json
import os
from pathlib import Path

import pytest
from harness import morgana
from runs import write_script

pytestmark = pytest.mark.usefixtures("runs")

# In each, the text between « and » is the secret.
ARGUMENTS = [
    ["env", "HF_TOKEN=«hush»", "MYSQL_PWD=«a b»", "PGPASSWORD=«x;y»", "python3"],
    [
        "--password=«$ecret»",
        "--api-key",
        "«hush-hush»",
        "-token",
        "«abc»",
        "--client_secret",
        "«a b»",
        "kept",
    ],
    ["--env=WANDB_API_KEY=«0123456789»", "wandb.apiKey=«abc»", "--db-pass=«hunter2»"],
    ["https://me:«p@ss»@host/a@b", "redis://:«pw»@host:1", "https://«0123456789abcdefghijk»@host/repo"],
    ["https://host/file?token=«abc»&sig=«0123456»&page=2"],
    ["-H", "Authorization: «Bearer abc»", '{"api_key": "«hush-hush»", "lr": 1}'],
    ["INPUT_TOKEN=«abc»", "JSON_KEY=«0123456789abcdefg»", "AUTHCODE=«123456»"],
    ["login", "«hf_AbCdEfGhIjKlMnOpQrSt»"],
    ["--token", "«hush-hush»", "--again=«hush-hush»"],
    ["sh", "-c", "HF_TOKEN=«abc» train --password '«a b»' --token=\"«c d»\"; echo done"],
    ["bash", "-ec", "export A_SECRET=«a\\ b»&&train --token \\\n «abc»|cat"],
    ["sh", "-c", "curl -H 'X-Api-Key: «a b c d»' \"--password=«e f»\" '--token' «abc» 'A_TOKEN='«def» url"],
    ["sh", "-c", "sh -c 'A_TOKEN=«abc» train --token «def»' && echo 'done'"],
    ["python3", "-c", "login(token='«abc»'); password = \"«def»\""],
]
HARMLESS = [
    ["--max-tokens", "1000000", "--tokenizer", "gpt2-large", "--tokenizer=gpt2", "MAX_NEW_TOKENS=1000000"],
    ["--train-tokens", "300000000", "--token-dropout=0.12345", "--eos-token", "<|endoftext|>"],
    ["--use-auth-token", "--lr", "1", "--use_auth_token", "True", "TOKENIZERS_PARALLELISM=false"],
    ["--password-file", "/run/secrets/a", "--text-key", "content", "--author", "somebody", "--key=2"],
    ["https://host:8080/a@b", "ssh://git@host/repo", "tests/test_auth.py::TestToken::test_password"],
    ["hf_text_generation_example", "/models/gpt2"],
    ["sh", "-c", 'HF_TOKEN=$HF_TOKEN train --token "${TOKEN}" --password "$(cat file)"'],
]


def recorded(*words, **options):
    return json.loads(morgana("run", "--json", "--in-process", "true", *words, **options).stderr)["command"][
        1:
    ]


def plain(word):
    return word.replace("«", "").replace("»", "")


def masked(word):
    first, *others = word.split("«")
    return first + "".join("***" + other.split("»")[1] for other in others)


@pytest.mark.parametrize("words", ARGUMENTS)
def test_a_secret_is_masked_and_the_rest_is_kept(words):
    assert recorded(*map(plain, words)) == [masked(word) for word in words]


@pytest.mark.parametrize("words", HARMLESS)
def test_what_only_looks_like_a_secret_is_kept(words):
    assert recorded(*words, env={"TOKENIZER": "/models/gpt2"}) == words


def files_with(text):
    return [str(path) for path in Path().rglob("*") if path.is_file() and text in path.read_text()]


@pytest.mark.parametrize(
    "words",
    [
        ["HF_TOKEN=hush", "python3"],
        ["./hush-exported"],
        ["train " + "x" * 200 + " --token hush"],
        ["--workdir", "hush-exported", "true"],
        ["-c", "A_TOKEN=hush false --password hush"],
        ["-l", "mpirun", "HF_TOKEN=hush", "python3"],
    ],
)
def test_no_file_or_message_of_a_failed_run_has_the_secret(words):
    write_script(Path("tools/mpirun"), 'shift 2; OMPI_COMM_WORLD_RANK=0 exec "$@"')
    env = {"A_TOKEN": "hush-exported", "PATH": f"{Path('tools').absolute()}:{os.environ['PATH']}"}
    flags = ["-v", "--record", ".", "--run-id", "x", "--trace", "trace.json"]
    result = morgana("run", *flags, *words, env=env, status=None)
    assert result.returncode in (1, 127)
    morgana("report", "x")
    assert "***" in result.stderr
    assert "hush" not in result.stderr
    assert files_with("hush") == []


def test_a_suites_logs_and_junit_do_not_have_the_secret():
    tests = [
        {"name": "a", "command": ["HF_TOKEN=hush", "python3"]},
        {"name": "b", "command": "false hush-given --password=hush", "env": {"A_TOKEN": "hush-given"}},
    ]
    Path("suite.json").write_text(json.dumps({"version": 1, "tests": tests}))
    morgana("suite", "-v", "suite.json", status=1)
    assert "HF_TOKEN=***: command not found" in Path("junit-local.xml").read_text()
    assert files_with("hush") == ["suite.json"]
