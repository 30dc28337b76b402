/* Mocks of the services that the demo calls. */
#pragma once

#include <outwait.h>

void add_shop(ow_app *app);
void add_social(ow_app *app);
