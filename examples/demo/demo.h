/* The demo: one short file for each example, and this to join them. */
#pragma once

#include <outwait.h>

/* Each adds its example's routes. */
void add_product(ow_app *app);
void add_download(ow_app *app);
void add_downloads(ow_app *app);
void add_timeline(ow_app *app);
void add_users(ow_app *app);
void add_finder(ow_app *app);
void add_signup(ow_app *app);
void add_source(ow_app *app);

/* The database, which add_store declares and keeps up to date. */
extern ow_database *store;
void add_store(ow_app *app);

/* What is downloaded. These come from the configuration, and never from a request. */
enum { DOWNLOADS = 3 };
extern const char *download_urls[DOWNLOADS];

/* Responds to a browser with the view, and anything else, such as curl, with the model as JSON. */
ow_status render_view(ow_request *req, const char *view, ow_json *model);

/* A time for people to read, to a tenth of a millisecond. */
ow_json *format_milliseconds(double ms);
