#include "app/cli/command_line.h"

int main(int argc, char** argv) {
    return tensorloom::cli::runCommandLine({argv + 1, argv + argc});
}
