"""What morgana does only because of how ROCm is written. The headers in src/quirks name the other tests."""

import sys

from harness import BUILD, compile_c, morgana, on_gpu, program


def test_a_thread_that_spins_on_a_socket_gets_the_same_answers_and_sleeps():
    script = """
import resource, socket
ours, theirs = socket.socketpair()
before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
for _ in range(5000):
    try:
        ours.recv(1, socket.MSG_DONTWAIT)
        raise AssertionError
    except BlockingIOError:
        pass
sleeps = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before
theirs.send(b"x")
print(ours.recv(1, socket.MSG_DONTWAIT).decode(), sleeps > 20)  # A page fault can sleep too.
"""
    assert morgana("run", sys.executable, "-c", script).stdout == "x True\n"
    assert morgana("run", "--env", "MORGANA_HOST_SPIN=1", sys.executable, "-c", script).stdout == "x False\n"


def test_rccls_proxy_sleeps_between_its_polls_of_a_nic():
    result = on_gpu(program("verbs"), "yields_after_a_transfer", flags=("--nics-per-node", 2))
    assert result.stdout.splitlines()[:2] == ["spins", "sleeps"]


def test_the_users_rccl_topology_is_not_replaced(tmp_path):
    """This one leaves the GPU as gfx950, which the SDK's RCCL refuses."""
    topology = tmp_path / "topology.xml"
    topology.write_text('<system version="2"></system>')
    env = {"NCCL_TOPO_FILE": topology, "NCCL_DEBUG": "WARN"}
    result = on_gpu(BUILD / "examples" / "all_to_all", 4096, 4096, env=env, status=1)
    assert "HIP_HOST_UNCACHED_MEMORY must be set" in result.stdout + result.stderr


def test_only_rocrs_wait_for_a_dmabuf_is_repeated_after_a_pause(tmp_path):
    """The child waits as ROCr's importer does, on a socket with the given name, and is stopped meanwhile."""
    source = r"""
        #include <signal.h>
        #include <stdio.h>
        #include <string.h>
        #include <sys/socket.h>
        #include <sys/un.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int count, char **words) {
            struct sockaddr_un name = {AF_UNIX};
            sprintf(name.sun_path + 1, "%s%d", words[1], getpid());
            int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
            if (bind(server, (void *)&name, sizeof name) || listen(server, 1) ||
                connect(client, (void *)&name, sizeof name) ||
                setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){100}, sizeof(struct timeval)))
                return 1;
            pid_t child = fork();
            if (!child) {
                char byte;
                struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
                printf(recvmsg(client, &message, MSG_WAITALL) == 1 ? "received" : "%m");
                return 0;
            }
            char path[32], status[200] = "";
            sprintf(path, "/proc/%d/stat", child);
            for (FILE *file; !strstr(status, ") S "); fclose(file))
                fgets(status, sizeof status, file = fopen(path, "r"));
            kill(child, SIGSTOP);
            waitpid(child, NULL, WUNTRACED);
            kill(child, SIGCONT);
            write(accept(server, NULL, NULL), "y", 1);
            return waitpid(child, NULL, 0) != child;
        }
    """
    importer = compile_c(tmp_path / "importer", source)
    assert morgana("run", "--", importer, "hsa").stdout == "received"
    assert morgana("run", "--", importer, "morgana-test").stdout == "Interrupted system call"
