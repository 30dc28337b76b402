/* Dates. strftime and strptime would name days and months in the user's locale. */
#include "http/date.h"

#include "base/str.h"

#include <stdio.h>

static const char days[][4] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                 "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

void ow_date_write(char text[OW_DATE_SIZE], time_t timestamp) {
    struct tm utc;
    gmtime_r(&timestamp, &utc);
    char buffer[96]; /* fits any int, which the compiler cannot rule out */
    (void)snprintf(buffer, sizeof buffer, "%.3s, %02d %.3s %04d %02d:%02d:%02d GMT",
                   days[utc.tm_wday], utc.tm_mday, months[utc.tm_mon], utc.tm_year + 1900,
                   utc.tm_hour, utc.tm_min, utc.tm_sec);
    memcpy(text, buffer, OW_DATE_SIZE);
}

static bool read_month(const char **text, int *month) {
    for (*month = 0; *month < (int)OW_ARRAY_SIZE(months); ++*month) {
        if (!strncmp(*text, months[*month], 3)) {
            *text += 3;
            return true;
        }
    }
    return false;
}

/* In `format`, each of `dyhms` is a digit of that field, `_` is a digit or space that leads the
 * day, and `b` is the month's name. */
static bool read_with_format(const char *text, const char *format, struct tm *date) {
    static const char letters[] = "_dyhms";
    *date = (struct tm){0};
    int *fields[] = {&date->tm_mday, &date->tm_mday, &date->tm_year,
                     &date->tm_hour, &date->tm_min,  &date->tm_sec};
    for (; *format; format++) {
        const char *letter = strchr(letters, *format);
        if (*format == 'b') {
            if (!read_month(&text, &date->tm_mon))
                return false;
        } else if (letter && ow_is_digit(*text)) {
            int *field = fields[letter - letters];
            *field = *field * 10 + (*text++ - '0');
        } else if (letter ? *format == '_' && *text == ' ' : *text == *format) {
            text++;
        } else {
            return false;
        }
    }
    return !*text;
}

/* The year with those last two digits that is no more than 50 years ahead. */
static int expand_two_digit_year(int digits) {
    struct tm now;
    gmtime_r(&(time_t){time(NULL)}, &now);
    int latest = now.tm_year + 1900 + 50;
    return latest - (latest - digits) % 100;
}

bool ow_date_read(const char *text, time_t *timestamp) {
    const char *rest = text + strcspn(text, ", "); /* the day's name adds nothing */
    struct tm date;
    if (read_with_format(rest, ", dd-b-yy hh:mm:ss GMT", &date))
        date.tm_year = expand_two_digit_year(date.tm_year);
    else if (!read_with_format(rest, ", dd b yyyy hh:mm:ss GMT", &date) &&
             !read_with_format(rest, " b _d hh:mm:ss yyyy", &date))
        return false;
    if (date.tm_hour > 23 || date.tm_min > 59 || date.tm_sec > 60)
        return false;
    int day = date.tm_mday;
    date.tm_year -= 1900;
    date.tm_sec = OW_MIN(date.tm_sec, 59);
    *timestamp = timegm(&date);
    return date.tm_mday == day; /* timegm carries 31 April into May */
}

ow_str ow_date_now(void) {
    static thread_local time_t cached_at;
    static thread_local char text[OW_DATE_SIZE];
    time_t now = time(NULL);
    if (now != cached_at) {
        cached_at = now;
        ow_date_write(text, now);
    }
    return (ow_str){text, sizeof text - 1};
}
