/* What the checks share. Private to this module. */
#pragma once

#include "doctor/doctor.h"

/* Takes over both texts, and drops a finding that has been made before. */
void mg_doctor_report(struct mg_examination *examination, const char *check, char *problem, char *remedy);

/* Runs a command, and returns its stdout and stderr together, or NULL. Release with free. */
char *mg_doctor_capture(char *const *command);

void mg_doctor_check_libraries(struct mg_examination *examination);
void mg_doctor_check_variables(struct mg_examination *examination);
void mg_doctor_check_numpy(struct mg_examination *examination);
void mg_doctor_check_host(struct mg_examination *examination);
