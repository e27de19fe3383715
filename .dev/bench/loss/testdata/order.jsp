<%
System.out.println("+order");
Thread.sleep(Long.parseLong(request.getParameter("ms")));
System.out.println("-order");
%>ok
