if(SURD_IO)
    surd_add_pytest(parity)
endif()
