import pytest

from reprieve.results.failure_text import mask


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ci:SECRET1234@db/x",
        "headers = {'Authorization': 'Bearer SECRET1234'}",
        "Authorization: Basic SECRET1234==",
        "password = 'two SECRET1234 words'",
        "env['DB_PASSWORD'] = \"SECRET1234\"",
        "HF_TOKEN=SECRET1234abc",
        "GET /x?api_key=SECRET1234&y=1",
        "Command '['docker', 'login', '--password', 'SECRET1234']' failed",
        "['--token', 'SECRET1234x']",
        "https://SECRET1234abcdefgh@github.com/x",
        "password: str = b'SECRET1234'",
        "assert cfg.password == 'SECRET1234'",
        "curl -s -u bob:SECRET1234 x",
        "DB_PASS=SECRET1234",
        "('Authorization', 'Basic SECRET1234')",
        "https://h/x?X-Amz-Signature=SECRET1234",
        "login --token SECRET1234x",
        "clone failed for ghp_SECRET1234abcdefghijklmnop",
        "github_pat_SECRET1234abcdefghijklmnop",
        "glpat-SECRET1234abcdefghijklmnop",
        "apikey=SECRET1234",
        "SPLUNK_TOKEN=SECRET1234x",
        "DOCKER_IMAGE_TOKEN=SECRET1234x",
        "Namespace(api_key=['a', 'SECRET1234'])",
        "serve --hf-token SECRET1234x",
        r"{\"password\": \"SECRET1234\"}",
        "Cookie: a=1; session=SECRET1234",
        "docker login -u me -p SECRET1234",
        "SECRET1234+cut/off\nAB==\n-----END RSA PRIVATE KEY-----",
        "x-api-key: SECRET1234",
        "https://h/x?sig=SECRET1234",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET1234\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_are_masked(text):
    assert "SECRET1234" not in mask(f"before\n{text}\nafter")


@pytest.mark.parametrize(
    "text",
    ["max_tokens=128", "eos_token='</s>'", "token = tokenizer.encode(x)", "http://h:80/a@b", "pad_token=endoftext"],
)
def test_a_models_tokens_are_no_secrets(text):
    assert mask(text) == text
