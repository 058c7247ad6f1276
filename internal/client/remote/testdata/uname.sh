#!/bin/sh
exec cat machine
