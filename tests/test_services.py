"""The `http` grant, through a plugin that sends what it is told to."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import served
from support.binary import roundpen, traces, write_rows, write_run_file
from support.llm_server import LlmServer

GRANT = {"services": ["api"]}
PICTURE = b"\x89PNG" + bytes(range(256))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        machine, path = self.server, self.path.removeprefix("/api")
        machine.paths.append(self.path)
        answer = machine.answers.get(
            path, lambda: (200, {}, f"{path} {self.headers['Authorization']}".encode())
        )()
        if answer:
            status, headers, body = answer
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(body)


class Machine(ThreadingHTTPServer):
    """`answers` gives a path's status, headers and body, or None to close without a word."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.paths, self.answers = f"http://127.0.0.1:{self.server_port}/api", [], {}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


@pytest.fixture
def machines():
    both = Machine(), Machine()
    yield both
    for machine in both:
        machine.shutdown()
        machine.server_close()


def sending(**request):
    return "send " + json.dumps(request)


@pytest.fixture
def send(play, machines):
    def send(table=None, status=0, **request):
        tables = {"service": {"api": {"url": machines[0].url} | (table or {})}}
        trace = play(f"score {sending(**request)}", tables=tables, grants=GRANT, retries=0, status=status)
        return trace["rewards"][0]["detail"]["found"] if trace.get("outcome") == "scored" else trace

    return send


@pytest.fixture
def evaluate(tmp_path, puppet):
    """Plays a task so many times. Each episode asks for /begin first, and for /end while it is graded."""

    def evaluate(services, episodes, status=0, end=None):
        task = {"reset": sending(path="/begin"), "score": end or sending(path="/end")}
        env = {"plugin": puppet, "data": write_rows(tmp_path / "tasks.jsonl", [task])}
        with LlmServer(lambda _: "hi") as policy:
            run_file = write_run_file(
                tmp_path / "run.toml",
                model={"url": policy.url},
                service=services,
                eval={"samples": episodes, "temperature": 1},
                env=[env | {"grants": {"services": list(services)}}],
            )
            log = roundpen("eval", run_file, "--out", tmp_path / "run", status=status).stderr
        return traces(tmp_path / "run"), log

    return evaluate


def test_the_key_is_sent_and_never_shown(send, monkeypatch, machines):
    monkeypatch.setenv("API_KEY", "sk-0123456789")
    assert send({"key_env": "API_KEY"}, path="/a?b=c")["body"] == "/a?b=c Bearer [***]"
    assert machines[0].paths == ["/api/a?b=c"]


@pytest.mark.parametrize(
    "request_",
    [
        {"path": "/../admin"},
        {"path": "a"},
        {"method": "CONNECT"},
        {"headers": {"Host": "a"}},
        {"headers": {"a": "b\r\nc: d"}},
    ],
)
def test_a_request_that_could_lead_out_is_not_sent(send, machines, request_):
    assert send(**request_)["outcome"] == "rejected"
    assert machines[0].paths == []


def test_no_redirect_is_followed(send, machines):
    granted, other = machines
    granted.answers["/out"] = lambda: (302, {"Location": other.url}, b"")
    granted.answers["/in"] = lambda: (302, {"Location": f"{granted.url}/here"}, b"")
    assert send(path="/out")["status"] == 302
    assert ["location", "/here"] in send(path="/in")["headers"]
    assert other.paths == []


@pytest.mark.parametrize(("answer", "said"), [((200, {}, b"x" * 2000), "max_reply"), (None, "broke off")])
def test_an_answer_that_is_too_long_or_missing_fails_the_episode(send, machines, answer, said):
    machines[0].answers["/"] = lambda: answer
    trace = send({"max_reply": "1KiB"}, status=1)
    assert (trace["outcome"], trace["reward"]) == ("failed", None)
    assert said in trace["error"]


def test_a_pause_moves_the_clock_and_is_bounded(play, machines):
    options = {"tables": {"service": {"api": {"url": machines[0].url}}}, "grants": GRANT, "retries": 0}
    assert play("score pause-ms 100", **options)["rewards"][0]["detail"]["found"] == 100
    assert "limits.service_time" in play("score pause-ms 4000000", **options, status=1)["error"]


def test_a_machine_is_one_episodes_until_it_is_graded(evaluate, machines):
    urls = [machine.url for machine in machines]
    services = {
        "api": {"urls": urls, "lease": True, "health": "/well"},
        "other": {"urls": [f"{url}/other" for url in urls], "with": "api"},
    }
    played, _ = evaluate(services, 8, end=sending(service="other", path="/end"))
    assert [trace["outcome"] for trace in played] == ["scored"] * 8
    for machine in machines:
        used = [path for path in machine.paths if path != "/api/well"]
        assert used == ["/api/begin", "/api/other/end"] * max(1, len(used) // 2)
        assert machine.paths.count("/api/well") >= len(used) // 2


def test_a_machine_that_dies_costs_only_its_episode(evaluate, machines):
    def die():
        machines[0].answers |= dict.fromkeys(["/well", "/begin"], lambda: None)

    machines[0].answers["/end"] = die
    played, log = evaluate(
        {"api": {"urls": [it.url for it in machines], "lease": True, "health": "/well"}}, 8
    )
    assert [trace["outcome"] for trace in played] == ["scored"] * 8
    assert sum(trace["retries"] > 0 for trace in played) == 1
    assert machines[1].paths.count("/api/end") == 8
    assert "is rested" in log


def test_an_agent_that_shuts_its_machine_down_gets_the_floor(play, machines):
    def shut_down(machine):
        return lambda: machine.answers.update({"/well": lambda: None})

    for machine in machines:
        machine.answers["/halt"] = shut_down(machine)
    table = {"urls": [it.url for it in machines], "lease": True, "health": "/well", "patience": "50ms"}
    trace = play(f"step {sending(path='/halt')}", tables={"service": {"api": table}}, grants=GRANT)
    assert (trace["outcome"], trace["reward"], trace["diagnosis"]) == ("rejected", -1, "provoked")


def test_by_default_episodes_take_turns_on_a_machine(evaluate, machines):
    evaluate({"api": {"url": machines[0].url}}, 8)
    assert machines[0].paths == ["/api/begin", "/api/end"] * 8


def test_a_rested_machine_is_tried_again(evaluate, machines):
    health = iter([200, 503, 503])
    machines[0].answers["/well"] = lambda: (next(health, 200), {}, b"")
    played, log = evaluate(
        {"api": {"url": machines[0].url, "lease": True, "health": "/well", "rest": "20ms"}}, 2
    )
    assert [(trace["outcome"], trace["retries"]) for trace in played] == [("scored", 0)] * 2
    assert "is well again" in log


@pytest.mark.parametrize("good_checks", [0, 1])
def test_with_no_machine_left_the_run_says_so(evaluate, machines, good_checks):
    health = iter([200] * good_checks)
    machines[0].answers["/well"] = lambda: (next(health, 503), {}, b"")
    table = {"url": machines[0].url, "lease": True, "health": "/well", "rest": "20ms", "patience": "50ms"}
    played, log = evaluate({"api": table}, 4, status=1)
    assert [trace["outcome"] for trace in played] == ["failed"] * 4 * good_checks
    assert "no machine is well" in log


def test_answers_are_stored_once_and_replayed(evaluate, machines, tmp_path):
    machines[0].answers["/end"] = lambda: (200, {}, PICTURE)
    evaluate({"api": {"url": machines[0].url}}, 3)
    (stored,) = tmp_path.glob("run/images/*")
    assert stored.read_bytes() == PICTURE
    machines[0].paths.clear()
    assert json.loads(roundpen("replay", tmp_path / "run").stdout)["same"] == 3
    assert machines[0].paths == []
    stored.unlink()
    assert "copy the whole folder" in roundpen("replay", tmp_path / "run", status=2).stderr


@pytest.mark.slow
def test_a_plugin_that_crashes_on_a_gateways_error_page_has_met_an_outage(tmp_path, machines):
    (tmp_path / "grader.py").write_text(
        "import roundpen_sdk as rp\n@rp.reward\ndef grade(reply):\n"
        "    return rp.http.get('api', '/score/' + ('bad' if reply == 'poison' else 'good')).json()['a']\n"
    )
    reward = {"plugin": tmp_path / "grader.py", "grants": GRANT}
    service = {"api": {"url": machines[0].url, "lease": False}}

    def outcomes(reply, status):
        with LlmServer(lambda _: reply) as policy:
            env = {"plugin": "prompt", "reward": [reward]}
            return served.evaluate(
                tmp_path, {"url": policy.url}, env, [{"prompt": "Go."}], status, service=service
            ).outcomes

    machines[0].answers = dict.fromkeys(["/score/bad", "/score/good"], lambda: (502, {}, b"Bad Gateway"))
    assert outcomes("fine", 1) == ["failed"]
    machines[0].answers["/score/good"] = lambda: (200, {}, b'{"a": 1}')
    assert outcomes("poison", 0) == ["rejected"]
    assert json.loads(roundpen("replay", tmp_path / "eval-1").stdout)["same"] == 1
