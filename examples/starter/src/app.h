#pragma once

#include <outwait.h>

extern ow_upstream *catalog;

/* Declares the whole application, for `main` and for the tests. */
void declare(ow_app *app);

void add_mock_catalog(ow_app *app);
