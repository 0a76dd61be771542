/* Asks the monitors of a run what its waves are doing, for `morgana ps --waves`. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/path.h"
#include "base/socket.h"
#include "monitor/monitor.h"
#include "monitor/peers.h"
#include "node/protocol.h"
#include "json/json.h"

#define PATIENCE_SECONDS 30

static json_t *ask(const char *directory, const char *name)
{
    int socket = mg_socket_open(directory, name, false), file = -1;
    if (socket < 0)
        return NULL;
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));
    struct mg_link_header question = {MG_LINK_VERSION, .kind = MG_LINK_SHOW_WAVES};
    bool answered = mg_protocol_send(socket, &question, sizeof question, -1, 0) &&
                    mg_protocol_receive(socket, &(char){0}, 1, &file) && file >= 0;
    close(socket);
    if (!answered)
        return NULL;
    MG_AUTO_FREE char *text = mg_path_read_descriptor(file, NULL);
    close(file);
    return text ? json_loads(text, 0, NULL) : NULL;
}

json_t *mg_monitor_ask_for_waves(const char *run_directory, char **text)
{
    json_t *processes = json_array();
    MG_AUTO_WORDS struct mg_words names = mg_path_list(run_directory);
    for (size_t i = 0; i < names.count; i++) {
        if (!mg_text_starts_with(names.items[i], MG_MONITOR_SOCKET_PREFIX))
            continue;
        json_auto_t *answer = ask(run_directory, names.items[i]);
        json_array_extend(processes, json_object_get(answer, "processes"));
        mg_text_append(text, "%s",
                       answer ? mg_json_get_text(answer, "text") : "\n  a supervisor is not responding");
    }
    return processes;
}
