#!/bin/sh
exit 127
