/* opstool's commands. Each takes the arguments from its own name on, and returns the exit status. */
#ifndef OPS_TOOLS_COMMANDS_H
#define OPS_TOOLS_COMMANDS_H

int info_command(int argc, char **argv);
int check_command(int argc, char **argv);
int bench_command(int argc, char **argv);
int inspect_command(int argc, char **argv);

#endif
