/* The version of these headers. The build reads it from this file. Before 1.0, each minor version
 * may change the API and has its own soname. */
#ifndef OUTWAIT_VERSION_H
#define OUTWAIT_VERSION_H

#define OW_VERSION_MAJOR 0
#define OW_VERSION_MINOR 1
#define OW_VERSION_PATCH 0

/* The version as a string: "MAJOR.MINOR.PATCH". */
#define OW_VERSION OW_VERSION_OF_(OW_VERSION_MAJOR, OW_VERSION_MINOR, OW_VERSION_PATCH)
#define OW_VERSION_OF_(major, minor, patch) OW_VERSION_TEXT_(major, minor, patch)
#define OW_VERSION_TEXT_(major, minor, patch) #major "." #minor "." #patch

#endif
