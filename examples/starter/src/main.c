#include "app.h"

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    declare(app);
    return ow_app_run(app);
}
